//! Undoes transfer encodings, charsets and encoded words, however badly they were applied.

use std::borrow::Cow;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encodify::{base64, qp, rfc2047, utf7};
use encoding_rs::Encoding;

/// Detection is slow, and this much text from the first 8-bit byte is enough for it.
const DETECTION_BYTES: usize = 256;

/// A `Content-Transfer-Encoding`.
#[derive(Clone, Copy)]
pub(super) enum Transfer {
    Plain,
    Base64,
    QuotedPrintable,
}

impl Transfer {
    pub fn named(value: &[u8]) -> Self {
        let given = value.strip_prefix(b"\"").unwrap_or(value);
        let is =
            |name: &[u8]| given.get(..name.len()).is_some_and(|s| s.eq_ignore_ascii_case(name));
        if is(b"base64") {
            Self::Base64
        } else if is(b"quoted-printable") {
            Self::QuotedPrintable
        } else {
            Self::Plain
        }
    }

    /// The first `limit` bytes of what was encoded.
    pub fn undo(self, body: &[u8], limit: usize) -> Cow<'_, [u8]> {
        let head = |bytes: usize| &body[..body.len().min(bytes)];
        let decoded = match self {
            Self::Plain => Cow::Borrowed(body),
            Self::Base64 => Cow::Owned(from_base64(head(2 * limit))),
            Self::QuotedPrintable => {
                qp::BODY.decode(head(4 * limit)).unwrap_or(Cow::Borrowed(body))
            }
        };
        match decoded {
            Cow::Borrowed(bytes) => Cow::Borrowed(&bytes[..bytes.len().min(limit)]),
            Cow::Owned(mut bytes) => {
                bytes.truncate(limit);
                Cow::Owned(bytes)
            }
        }
    }

    /// The same for a file, without the line break that follows it.
    pub fn undo_file(self, body: &[u8], limit: usize) -> Cow<'_, [u8]> {
        // The line break before a boundary belongs to the boundary (RFC 2046, 5.1.1).
        let body =
            body.strip_suffix(b"\n").map_or(body, |body| body.strip_suffix(b"\r").unwrap_or(body));
        self.undo(body, limit)
    }
}

/// Decodes base64 that may be cut short, hold stray characters or have a list's footer after it.
fn from_base64(body: &[u8]) -> Vec<u8> {
    let mut decoded = Vec::new();
    if base64::MIME.decode_append(body, &mut decoded).is_ok() && !body.contains(&b' ') {
        return decoded;
    }
    let is_symbol = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/=".contains(byte);
    let mut symbols = Vec::with_capacity(body.len());
    let mut footer = body;
    for line in body.split_inclusive(|&byte| byte == b'\n') {
        // Padding ends the data, and a footer may follow on the same line.
        let padded = memchr::memmem::find(line, b"= ").map(|end| &line[..=end]);
        let line = padded.unwrap_or(line);
        let content = line.trim_ascii();
        let strays = content.iter().filter(|byte| !is_symbol(byte)).count();
        if strays * 10 > content.len() {
            break;
        }
        symbols.extend(content.iter().filter(|byte| is_symbol(byte)));
        footer = &footer[line.len()..];
        if padded.is_some() && !footer.starts_with(b" \n") && !footer.starts_with(b" \r") {
            break;
        }
    }
    decoded.clear();
    base64::MIME.decode_prefix(&symbols, &mut decoded);
    if !footer.is_empty() {
        decoded.push(b'\n');
        decoded.extend_from_slice(footer);
    }
    decoded
}

/// Turns bytes into text. The declared charset is often absent or wrong, so valid UTF-8 is taken as UTF-8.
pub(super) fn charset<'a>(label: &str, bytes: &'a [u8]) -> Cow<'a, str> {
    let labelled = match charset_named(label) {
        Charset::Utf7 => return Cow::Owned(utf7::MAIL.lenient().decode_lossy(bytes)),
        Charset::Utf32 if bytes.contains(&0) => return Cow::Owned(from_utf32(bytes)),
        Charset::Standard(encoding) => Some(encoding),
        Charset::Utf32 | Charset::Unknown => None,
    };
    if labelled.is_none_or(Encoding::is_ascii_compatible)
        && memchr::memchr(0x1b, bytes).is_none()
        && Encoding::for_bom(bytes).is_none()
        && let Ok(text) = simdutf8::basic::from_utf8(bytes)
    {
        return Cow::Borrowed(text);
    }
    labelled.unwrap_or_else(|| detect(bytes)).decode(bytes).0
}

enum Charset {
    /// One of the Encoding Standard.
    Standard(&'static Encoding),
    Utf7,
    Utf32,
    /// Or ASCII, which is what programs write when they do not know.
    Unknown,
}

fn charset_named(label: &str) -> Charset {
    let label = label.trim_matches([' ', '"', '\'']);
    let is = |name: &&str| label.eq_ignore_ascii_case(name);
    if ["", "us-ascii", "ascii", "ansi_x3.4-1968"].iter().any(is) {
        return Charset::Unknown;
    }
    if let Some(encoding) = Encoding::for_label_no_replacement(label.as_bytes()) {
        return Charset::Standard(encoding);
    }
    // Clients ignore punctuation, a prefix for private names, and a language or a year at the end.
    let name = label.split(['*', ':', ',']).next().unwrap_or(label).to_ascii_lowercase();
    let name = name.trim_start_matches("x-").replace(|c: char| !c.is_ascii_alphanumeric(), "");
    let name = name.strip_prefix("cs").unwrap_or(&name);
    let prefixes = ["windows", "win", "cp", "ms", "ibm", "ansi", "dos"];
    let standard =
        match prefixes.iter().find_map(|prefix| name.strip_prefix(prefix)).unwrap_or(name) {
            "utf7" | "unicode11utf7" | "unicode20utf7" | "65000" => return Charset::Utf7,
            "utf32" | "utf32le" | "utf32be" | "ucs4" | "iso10646ucs4" => return Charset::Utf32,
            "65001" => "utf-8".into(),
            "utf16" | "utf16le" | "ucs2" | "ucs2le" | "unicodelittle" | "1200" => "utf-16le".into(),
            "utf16be" | "ucs2be" | "unicodebig" | "1201" => "utf-16be".into(),
            "932" | "31j" | "shiftjis" | "shiftjisx0213" => "shift_jis".into(),
            "51932" | "20932" | "eucjp" | "eucjpms" | "ujis" => "euc-jp".into(),
            "50220" | "50221" | "50222" | "jis" => "iso-2022-jp".into(),
            "936" | "54936" | "euccn" | "gb231280" => "gbk".into(),
            "949" | "51949" | "uhc" | "euckr" | "ksc56011987" => "euc-kr".into(),
            "950" | "big5hkscs" => "big5".into(),
            "20866" | "878" | "koi8r" => "koi8-r".into(),
            "21866" | "koi8u" | "koi8ru" => "koi8-u".into(),
            "874" | "tis620" => "windows-874".into(),
            "latin9" => "iso-8859-15".into(),
            "10000" | "macroman" => "macintosh".into(),
            "10007" | "maccyrillic" => "x-mac-cyrillic".into(),
            page if page.starts_with("125") => format!("windows-{page}"),
            other if other.starts_with("iso2022jp") => "iso-2022-jp".into(),
            other => match other.trim_start_matches("iso").strip_prefix("8859") {
                Some(part) => format!("iso-8859-{part}"),
                None => other.into(),
            },
        };
    Encoding::for_label_no_replacement(standard.as_bytes())
        .map_or(Charset::Unknown, Charset::Standard)
}

/// The highest byte of every character is zero, which shows the order of the bytes.
fn from_utf32(bytes: &[u8]) -> String {
    let units = bytes.as_chunks::<4>().0.iter();
    let is_little_endian = units.clone().take(64).all(|unit| unit[3] == 0);
    let number = if is_little_endian { u32::from_le_bytes } else { u32::from_be_bytes };
    units.filter_map(|&unit| char::from_u32(number(unit))).filter(|&c| c != '\u{feff}').collect()
}

fn detect(bytes: &[u8]) -> &'static Encoding {
    let first = bytes.iter().position(|&byte| byte >= 0x80 || byte == 0x1b);
    let sample = &bytes[first.unwrap_or(0).saturating_sub(16)..];
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Allow);
    detector.feed(&sample[..sample.len().min(DETECTION_BYTES)], false);
    detector.guess(None, Utf8Detection::Allow)
}

/// A header's value on one line, with its encoded words left as they are.
pub(super) fn unfolded(value: &[u8], label: &str) -> String {
    let text =
        if value.is_ascii() { String::from_utf8_lossy(value) } else { charset(label, value) };
    text.lines().map(str::trim_ascii).collect::<Vec<_>>().join(" ")
}

/// Unfolds a header's value and decodes it into `out`. Raw 8-bit bytes are taken to be in `label`.
pub(super) fn header(value: &[u8], label: &str, out: &mut String) {
    out.clear();
    if !value.iter().fold(false, |found, &byte| found | (byte == b'?') | !byte.is_ascii()) {
        // Nearly every header is plain, and then there is only the folding to undo.
        let (plain, mut start) = (simdutf8::basic::from_utf8(value).unwrap_or_default(), 0);
        for end in memchr::memchr_iter(b'\n', value) {
            out.push_str(plain[start..end].trim_ascii());
            out.push(' ');
            start = end;
        }
        return out.push_str(plain[start..].trim_ascii());
    }
    let text;
    let value = if value.is_ascii() {
        value
    } else {
        text = charset(label, value);
        text.as_bytes()
    };
    let word = |label: &[u8], bytes: &[u8], out: &mut String| {
        out.push_str(&charset(&String::from_utf8_lossy(label), bytes));
    };
    rfc2047::decode_text_append(value, word, out);
}
