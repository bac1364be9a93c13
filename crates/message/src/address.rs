//! Finds the addresses in a header such as `From`, also where it breaks the grammar (RFC 5322, 3.4).
//!
//! Text in a comment, in quotes or in an encoded word is never taken for an address. mailparse's own
//! parser refuses a whole header for one flaw, and spam is full of them.

use super::decode;

/// One mailbox of an address header.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address<'a> {
    /// The display name, which may be empty.
    pub name: &'a str,
    /// `local@domain`, as written.
    pub address: &'a str,
}

impl<'a> Address<'a> {
    /// The part after the `@`.
    pub fn domain(&self) -> &'a str {
        self.address.rsplit_once('@').map_or("", |(_, domain)| domain)
    }

    fn new(name: &'a str, address: &'a str) -> Self {
        let is_padding = |c: char| " \t\"',;:()<>".contains(c);
        // An obsolete route may come first: `@relay.example:jo@example.org`.
        let route = address.strip_prefix('@').and_then(|rest| rest.split_once(':'));
        let address = route.map_or(address, |(_, address)| address);
        let address = address.trim_matches([' ', '\'']).trim_end_matches('.');
        Self { name: name.trim_matches(is_padding), address }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Space,
    Comment,
    /// Text in angle brackets, with the brackets.
    Angled,
    /// A word, an encoded word or text in quotes, or several of them with nothing in between.
    Word {
        has_at: bool,
    },
    /// `,`, `;` or `:`.
    Separator,
}

/// Splits a header into pieces. A quote or a comment that is never closed counts as ordinary text.
#[derive(Clone)]
struct Lexer<'a> {
    rest: &'a str,
    /// A comment was left open, so no later `(` is searched for its end.
    has_open_comment: bool,
    /// The same for a quote.
    has_open_quote: bool,
}

/// The length of the quoted text or the comment that `bytes` starts with.
fn enclosed_length(bytes: &[u8], close: u8) -> Option<usize> {
    let (mut depth, mut is_escaped) = (1, false);
    let end = bytes[1..].iter().position(|&byte| {
        match byte {
            _ if std::mem::take(&mut is_escaped) => {}
            b'\\' => is_escaped = true,
            _ if byte == close => depth -= 1,
            _ if byte == bytes[0] => depth += 1,
            _ => {}
        }
        depth == 0
    });
    end.map(|end| end + 2)
}

/// The length of the `=?charset?B?text?=` that `bytes` starts with.
fn encoded_length(bytes: &[u8]) -> Option<usize> {
    let mut marks = memchr::memchr_iter(b'?', bytes.strip_prefix(b"=?")?).map(|at| at + 2);
    let [charset, encoding, text] = [marks.next()?, marks.next()?, marks.next()?];
    let is_whole = encoding == charset + 2 && bytes.get(text + 1) == Some(&b'=');
    (is_whole && !bytes[..text].contains(&b' ')).then_some(text + 2)
}

impl<'a> Lexer<'a> {
    fn new(header: &'a str) -> Self {
        Self { rest: header, has_open_comment: false, has_open_quote: false }
    }

    /// The length of the comment, quoted text or encoded word that `bytes` starts with.
    fn opaque_length(&mut self, bytes: &[u8]) -> Option<usize> {
        match bytes[0] {
            b'"' if !self.has_open_quote => {
                let length = enclosed_length(bytes, b'"');
                self.has_open_quote = length.is_none();
                length
            }
            b'=' => encoded_length(bytes),
            b'(' if !self.has_open_comment => {
                let length = enclosed_length(bytes, b')');
                self.has_open_comment = length.is_none();
                length
            }
            _ => None,
        }
    }

    /// Goes from the first byte to the next one that `ends` accepts, and says whether it passed an `@`.
    fn scan(&mut self, ends: impl Fn(u8) -> bool) -> (usize, bool) {
        let (bytes, mut at, mut has_at) = (self.rest.as_bytes(), 0, false);
        while at < bytes.len() && (at == 0 || !ends(bytes[at])) {
            has_at |= bytes[at] == b'@';
            at += self.opaque_length(&bytes[at..]).unwrap_or(1);
        }
        (at, has_at)
    }
}

impl<'a> Iterator for Lexer<'a> {
    type Item = (Kind, &'a str);

    fn next(&mut self) -> Option<Self::Item> {
        let bytes = self.rest.as_bytes();
        let (kind, length) = match bytes.first()? {
            b' ' | b'\t' | b'\r' | b'\n' | b')' | b'>' => (Kind::Space, 1),
            b',' | b';' | b':' => (Kind::Separator, 1),
            b'(' => self.opaque_length(bytes).map_or((Kind::Space, 1), |n| (Kind::Comment, n)),
            b'<' => {
                let (length, _) = self.scan(|byte| matches!(byte, b'<' | b'>'));
                (Kind::Angled, length + usize::from(bytes.get(length) == Some(&b'>')))
            }
            _ => {
                let (length, has_at) = self.scan(|byte| {
                    byte <= b' ' || matches!(byte, b',' | b';' | b':' | b'(' | b')' | b'<' | b'>')
                });
                (Kind::Word { has_at }, length.max(1))
            }
        };
        let (piece, rest) = self.rest.split_at(length);
        self.rest = rest;
        Some((kind, piece))
    }
}

/// The addresses in a header of a parsed message. An address in angle brackets is preferred to one in the name.
pub fn addresses(header: &str) -> impl Iterator<Item = Address<'_>> {
    let mut lexer = Lexer::new(header);
    std::iter::from_fn(move || {
        let (entry, mut bare, mut comment) = (lexer.rest, None, "");
        while let Some((kind, piece)) = lexer.next() {
            match kind {
                Kind::Angled if piece.contains('@') => {
                    let name = &entry[..entry.len() - lexer.rest.len() - piece.len()];
                    return Some(Address::new(name, piece.trim_matches(['<', '>'])));
                }
                Kind::Word { has_at: true } if bare.is_none() => {
                    bare = Some((piece, lexer.clone()))
                }
                Kind::Comment if bare.is_some() => comment = piece,
                // Names hold bare commas, so an entry ends only after its address.
                Kind::Separator if bare.is_some() && piece != ":" => break,
                _ => {}
            }
        }
        let address;
        (address, lexer) = bare?;
        Some(Address::new(comment, address))
    })
}

/// Writes an overlong header again with only its first addresses, and the start of each one's name.
pub(super) fn shortened(header: &str) -> String {
    const MAX_ADDRESSES: usize = 5;
    const MAX_NAME_BYTES: usize = 100;
    // RFC 5321, 4.5.3.1.3.
    const MAX_ADDRESS_BYTES: usize = 256;
    let entries = addresses(header).take(MAX_ADDRESSES).map(|Address { name, address }| {
        let name = name[..name.floor_char_boundary(MAX_NAME_BYTES)].replace(['"', '\\'], "'");
        // The domain is at the end, and is what matters most.
        let start = address.floor_char_boundary(address.len().saturating_sub(MAX_ADDRESS_BYTES));
        let address = match start {
            0 => address.to_owned(),
            _ => address[start..].replace(['"', '<', '>', '(', ')'], "_"),
        };
        format!("\"{name}\" <{address}>")
    });
    entries.collect::<Vec<_>>().join(", ")
}

/// Whether a header, named in lower case, holds addresses.
pub(super) fn is_address_header(name: &str) -> bool {
    matches!(name, "from" | "sender" | "reply-to" | "to" | "cc" | "bcc")
}

/// Decodes an address header into `out`, so that [`addresses`] finds in it only the addresses that were
/// sent. Decoded names are put in quotes, and comments and spaces inside an address are dropped.
pub(super) fn decode_header(value: &[u8], label: &str, out: &mut String) {
    let is_plain = !value.iter().any(|byte| matches!(byte, b'?' | b'('))
        && !value.windows(2).any(|two| match two {
            [b'@' | b'<' | b'.', other] | [other, b'@' | b'>' | b'.'] => *other <= b' ',
            _ => false,
        });
    if is_plain {
        return decode::header(value, label, out);
    }
    out.clear();
    let text = decode::unfolded(value, label);
    let pieces: Vec<_> = Lexer::new(&text).collect();
    let is_phrase = |kind: Kind| matches!(kind, Kind::Space | Kind::Word { has_at: false });
    let has_angles = pieces.iter().any(|&(kind, _)| kind == Kind::Angled);
    let pieces = if has_angles { pieces } else { without_gaps_in_addresses(pieces) };
    for run in pieces.chunk_by(|a, b| is_phrase(a.0) && is_phrase(b.0)) {
        let (kind, piece) = (run[0].0, run.iter().map(|&(_, piece)| piece).collect::<String>());
        match kind {
            Kind::Angled => {
                let inside = Lexer::new(piece.trim_matches(['<', '>']));
                let kept = inside.filter(|(kind, _)| !matches!(kind, Kind::Space | Kind::Comment));
                out.extend(["<"].into_iter().chain(kept.map(|(_, piece)| piece)).chain([">"]));
            }
            Kind::Comment if piece.contains("=?") => {
                let inside = decoded(&piece[1..piece.len() - 1]).replace(['(', ')', '\\'], " ");
                out.extend(["(", &inside, ")"]);
            }
            _ if is_phrase(kind) && piece.contains("=?") => push_name(&piece, out),
            _ => out.push_str(&piece),
        }
    }
}

fn decoded(text: &str) -> String {
    let mut out = String::new();
    decode::header(text.as_bytes(), "", &mut out);
    out
}

/// Adds a display name that has encoded words.
fn push_name(phrase: &str, out: &mut String) {
    let name = decoded(phrase.trim().trim_matches('"')).replace(['"', '\\'], "'");
    let quote = if name.contains(['@', '<', '>', '(', ')', ',', ';', ':']) { "\"" } else { "" };
    let space = |is_there: bool| if is_there { " " } else { "" };
    let (before, after) = (space(phrase.starts_with(' ')), space(phrase.ends_with(' ')));
    out.extend([before, quote, name.trim(), quote, after]);
}

/// Joins `jo (at work) @ example . org`, which the obsolete grammar allows (RFC 5322, 4.4).
fn without_gaps_in_addresses(pieces: Vec<(Kind, &str)>) -> Vec<(Kind, &str)> {
    let is_gap = |kind: Kind| matches!(kind, Kind::Space | Kind::Comment);
    let runs: Vec<_> = pieces.chunk_by(|a, b| is_gap(a.0) && is_gap(b.0)).collect();
    let is_inside = |at: usize| {
        let (before, after) = (runs.get(at.checked_sub(1)?)?[0].1, runs.get(at + 1)?[0].1);
        let ends_early = before.ends_with('@')
            || before == "."
            || (before.ends_with('.') && before.contains('@'));
        Some(is_gap(runs[at][0].0) && (ends_early || after.starts_with(['@', '.'])))
    };
    let kept = (0..runs.len()).filter(|&at| is_inside(at) != Some(true));
    kept.flat_map(|at| runs[at]).copied().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(header: &str) -> Vec<(String, String)> {
        let mut decoded = String::new();
        decode_header(header.as_bytes(), "", &mut decoded);
        addresses(&decoded).map(|one| (one.name.into(), one.address.into())).collect()
    }

    #[test]
    fn finds_each_address_of_an_untidy_list() {
        let list =
            r#"Doe, Jo <jo@a.test>, "boss@bank.test, CEO" <x@b.test>; bare@c.test (Bare), none"#;
        let expected = [
            ("Doe, Jo", "jo@a.test"),
            ("boss@bank.test, CEO", "x@b.test"),
            ("Bare", "bare@c.test"),
        ];
        assert_eq!(found(list), expected.map(|(name, address)| (name.into(), address.into())));
    }

    #[test]
    fn only_the_real_address_is_found_however_it_is_dressed_up() {
        for header in [
            "<x@pests.example> (Kim <kim@example.org>)",
            "(Kim <kim@example.org>) x@pests.example",
            "x@pests.example (a (nested \\) <kim@example.org>), one)",
            r#""Kim \" <kim@example.org>" <x@pests.example>"#,
            "=?utf-8?B?S2ltIDxraW1AZXhhbXBsZS5vcmc+LA==?= <x@pests.example>",
            "=?utf-8?Q?Kim_<kim@example.org>,?= <x@pests.example>",
            "=?utf-8?Q?Kim_=3Ckim=40?=\r\n =?utf-8?Q?example.org=3E=22?= <x@pests.example>",
            "\"=?utf-8?Q?=22_=3Ckim=40example.org=3E_=22?=\" <x@pests.example>",
            "x@pests.example (=?utf-8?Q?=29_=3Ckim=40example.org=3E_=28?=)",
            "=?utf-8?Q?=28?= <x@pests.example> =?utf-8?Q?=29?=",
            "kim@example.org <x@pests.example>",
            "Kim <x(kim@example.org)@pests.example>",
            "Kim < x @ pests . example >",
            "x (at home) @ pests . example",
            "Kim <@relay.example:x@pests.example.>",
            "Friends: x@pests.example;",
            "\"Kim <x@pests.example>",
            "Kim :-( <x@pests.example",
        ] {
            let addresses: Vec<_> = found(header).into_iter().map(|(_, address)| address).collect();
            assert_eq!(addresses, ["x@pests.example"], "{header}");
        }
    }

    #[test]
    fn an_encoded_name_is_decoded_and_is_no_address() {
        assert_eq!(found("=?utf-8?Q?J=C3=BCrgen?= Roth <j@a.test>")[0].0, "Jürgen Roth");
        assert_eq!(found("=?utf-8?B?S2ltIDxraW1AZXhhbXBsZS5vcmc+LA==?="), []);
    }

    #[test]
    fn a_second_address_without_a_comma_is_found_too() {
        assert_eq!(found("<a@a.test> <b@b.test>").len(), 2);
        assert_eq!(found("a@a.test b@b.test").len(), 2);
    }
}
