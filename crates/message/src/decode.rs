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
    if label.eq_ignore_ascii_case("utf-7") {
        return Cow::Owned(utf7::MAIL.lenient().decode_lossy(bytes));
    }
    let labelled = encoding_for(label);
    if labelled.is_none_or(Encoding::is_ascii_compatible)
        && memchr::memchr(0x1b, bytes).is_none()
        && Encoding::for_bom(bytes).is_none()
        && let Ok(text) = simdutf8::basic::from_utf8(bytes)
    {
        return Cow::Borrowed(text);
    }
    labelled.unwrap_or_else(|| detect(bytes)).decode(bytes).0
}

fn encoding_for(label: &str) -> Option<&'static Encoding> {
    let label = label.trim_matches([' ', '"', '\'']).to_ascii_lowercase();
    // Names that mail uses and the Encoding Standard lacks.
    let standard = match label.as_str() {
        "us-ascii" | "ascii" | "ansi_x3.4-1968" => return None,
        "cp932" | "ms932" | "windows-932" => "shift_jis",
        "cp936" | "ms936" | "windows-936" | "euc-cn" => "gbk",
        "cp949" | "ms949" | "uhc" => "euc-kr",
        "cp950" | "ms950" | "windows-950" => "big5",
        "cp874" | "ms874" => "windows-874",
        other => other,
    };
    Encoding::for_label_no_replacement(standard.as_bytes())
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
