//! What the names of glyphs stand for, and about how wide a letter is.

/// Longer names are no glyphs' (Adobe Glyph List Specification).
const MAX_NAME_BYTES: usize = 63;

/// The names of the characters from the space to the at sign.
const ASCII_NAMES: &str = "space exclam quotedbl numbersign dollar percent ampersand quotesingle \
    parenleft parenright asterisk plus comma hyphen period slash zero one two three four five six seven \
    eight nine colon semicolon less equal greater question at";
const OTHER_NAMES: [(&str, &str); 22] = [
    ("underscore", "_"),
    ("quoteleft", "'"),
    ("quoteright", "'"),
    ("quotedblleft", "\""),
    ("quotedblright", "\""),
    ("endash", "-"),
    ("emdash", "-"),
    ("minus", "-"),
    ("bullet", " "),
    ("ff", "ff"),
    ("fi", "fi"),
    ("fl", "fl"),
    ("ffi", "ffi"),
    ("ffl", "ffl"),
    ("germandbls", "ß"),
    ("dotlessi", "ı"),
    ("ae", "æ"),
    ("oe", "œ"),
    ("oslash", "ø"),
    ("lslash", "ł"),
    ("Euro", "€"),
    ("sterling", "£"),
];
/// A letter's name followed by one of these is the letter with that mark.
const MARKS: [(&str, char); 9] = [
    ("grave", '\u{300}'),
    ("acute", '\u{301}'),
    ("circumflex", '\u{302}'),
    ("tilde", '\u{303}'),
    ("dieresis", '\u{308}'),
    ("ring", '\u{30a}'),
    ("caron", '\u{30c}'),
    ("cedilla", '\u{327}'),
    ("ogonek", '\u{328}'),
];

/// The text of a glyph, if its name says. A dot starts a variant, and `_` joins a ligature's parts.
pub(super) fn text_of(name: &[u8]) -> Option<String> {
    let name = str::from_utf8(name).ok().filter(|name| name.len() <= MAX_NAME_BYTES)?;
    name.split('.').next()?.split('_').map(text_of_part).collect()
}

fn text_of_part(name: &str) -> Option<String> {
    let (letter, rest) = name.split_at_checked(1)?;
    if rest.is_empty() {
        return Some(letter.into());
    }
    let digits =
        name.strip_prefix("uni").or(name.strip_prefix('u')).filter(|digits| digits.len() >= 4);
    let numbered = digits.and_then(|digits| char::from_u32(u32::from_str_radix(digits, 16).ok()?));
    let ascii = || ASCII_NAMES.split(' ').zip(' '..).find(|pair| pair.0 == name).map(|pair| pair.1);
    let other = || OTHER_NAMES.iter().find(|pair| pair.0 == name).map(|pair| pair.1.into());
    let marked =
        || MARKS.iter().find(|pair| pair.0 == rest).map(|pair| format!("{letter}{}", pair.1));
    numbered.or_else(ascii).map(String::from).or_else(other).or_else(marked)
}

/// In units of the font's size, and between those of Helvetica and Times.
pub(super) fn usual_width(text: &str) -> f32 {
    match text.chars().next() {
        Some('i' | 'j' | 'l' | '\'' | '|') => 0.24,
        Some(' ' | '.' | ',' | ':' | ';' | '!' | '/' | 'f' | 't' | 'I') => 0.28,
        Some('r' | '-' | '(' | ')') => 0.33,
        Some('m' | 'M') => 0.83,
        Some('W' | '@' | '%') => 0.95,
        Some('w' | 'A'..='Z') => 0.7,
        _ => 0.52,
    }
}
