//! Reads Rich Text Format: its text, the links in its fields, its pictures and embedded objects, and
//! the HTML that Outlook wraps in it (MS-OXRTFEX).

use encoding_rs::{Encoding, WINDOWS_1252};

use super::compound::read_packaged;
use super::xml::read_fields;
use crate::cursor::Cursor;
use crate::sink::ENOUGH_TEXT_BYTES;
use crate::{Allowance, Finding, Sink, links_in_code};

/// Groups that are nested deeper share the state of their parent.
const MAX_DEPTH: usize = 200;
/// Later HTML is dropped.
const MAX_HTML_BYTES: usize = 512 << 10;

/// Where the characters of a group go.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Destination {
    Text,
    Field,
    Template,
    Picture,
    Object,
    Nowhere,
}

#[derive(Clone, Copy)]
struct Group {
    destination: Destination,
    is_hidden: bool,
    /// Between `\htmlrtf` and `\htmlrtf0` is what only a reader of RTF shows.
    is_rtf_only: bool,
    /// How many characters follow `\u` for readers that lack Unicode.
    stand_ins: usize,
}

struct Parser<'a> {
    rest: &'a [u8],
    group: Group,
    /// The last word was `\*`, so the group is skipped unless its next word is known.
    is_optional: bool,
    to_skip: usize,
    encoding: &'static Encoding,
    is_html: bool,
    /// Text that is not decoded yet, since a character can take two escapes.
    pending: Vec<u8>,
    text: String,
    /// The bytes of the field, picture or object that is open.
    data: Vec<u8>,
    has_hidden_text: bool,
}

pub(crate) fn read(file: &[u8], allowance: &Allowance, sink: &mut dyn Sink) -> Option<()> {
    let most = (allowance.work() / 2).min(allowance.memory());
    allowance.within(file.len() <= most);
    let rest = &file[..file.len().min(most)];
    allowance.spend(rest.len()).and(allowance.hold(rest.len() / 2))?;
    let group = Group {
        destination: Destination::Text,
        is_hidden: false,
        is_rtf_only: false,
        stand_ins: 1,
    };
    let mut parser = Parser {
        rest,
        group,
        is_optional: false,
        to_skip: 0,
        encoding: WINDOWS_1252,
        is_html: false,
        pending: Vec::new(),
        text: String::new(),
        data: Vec::new(),
        has_hidden_text: false,
    };
    let (mut outer, mut depth) = (Vec::new(), 0);
    while let Some(&byte) = parser.rest.split_off_first() {
        match byte {
            b'{' => {
                depth += 1;
                outer.extend((depth <= MAX_DEPTH).then_some(parser.group));
            }
            b'}' if depth > MAX_DEPTH => depth -= 1,
            b'}' => {
                depth = depth.saturating_sub(1);
                let closed = std::mem::replace(&mut parser.group, outer.pop().unwrap_or(group));
                if closed.destination != parser.group.destination {
                    parser.close(closed.destination, allowance, sink);
                }
            }
            b'\\' => parser.control(),
            b'\r' | b'\n' => {}
            _ => parser.character(byte),
        }
    }
    parser.close(parser.group.destination, allowance, sink);
    parser.decode_pending();
    if parser.has_hidden_text {
        sink.note(Finding::HiddenText);
    }
    if parser.is_html {
        sink.page(parser.text.as_bytes())
    } else {
        sink.text(&parser.text)
    }
    Some(())
}

impl Parser<'_> {
    fn wants_text(&self) -> bool {
        let most = if self.is_html { MAX_HTML_BYTES } else { ENOUGH_TEXT_BYTES };
        let Group { destination, is_hidden, is_rtf_only, .. } = self.group;
        destination == Destination::Text
            && !(is_hidden || (is_rtf_only && self.is_html))
            && self.text.len() + self.pending.len() < most
    }

    fn character(&mut self, byte: u8) {
        match self.group.destination {
            _ if self.to_skip > 0 => self.to_skip -= 1,
            Destination::Text if self.wants_text() => self.pending.push(byte),
            Destination::Text => self.has_hidden_text |= self.group.is_hidden && byte > b' ',
            Destination::Nowhere => {}
            _ => self.data.push(byte),
        }
    }

    fn decode_pending(&mut self) {
        self.text.push_str(&self.encoding.decode_without_bom_handling(&self.pending).0);
        self.pending.clear();
    }

    /// Reads what follows a backslash.
    fn control(&mut self) {
        let run = |bytes: &[u8], is: fn(&u8) -> bool| bytes.iter().take_while(|b| is(b)).count();
        let mut rest = Cursor(self.rest);
        let word = rest.take_up_to(run(rest.0, u8::is_ascii_alphabetic));
        if word.is_empty() {
            match rest.take_up_to(1) {
                b"'" => from_hex(rest.take_up_to(2)).into_iter().for_each(|b| self.character(b)),
                b"*" => self.is_optional = true,
                b"~" | b"\r" | b"\n" => self.character(b' '),
                &[symbol @ (b'\\' | b'{' | b'}')] => self.character(symbol),
                _ => {}
            }
            self.rest = rest.0;
            return;
        }
        let sign = usize::from(rest.0.starts_with(b"-"));
        let digits = rest.take_up_to(sign + run(&rest.0[sign..], u8::is_ascii_digit));
        self.rest = rest.0.strip_prefix(b" ").unwrap_or(rest.0);
        self.word(word, str::from_utf8(digits).ok().and_then(|digits| digits.parse().ok()));
    }

    fn word(&mut self, word: &[u8], number: Option<i32>) {
        let is_optional = std::mem::take(&mut self.is_optional);
        match word {
            b"par" | b"line" | b"row" | b"page" => self.character(b'\n'),
            b"tab" | b"cell" => self.character(b' '),
            b"u" => {
                if self.wants_text() {
                    self.decode_pending();
                    self.text.extend(char::from_u32(u32::from(number.unwrap_or(32) as u16)));
                }
                self.to_skip = self.group.stand_ins;
            }
            b"uc" => self.group.stand_ins = number.unwrap_or(1).clamp(0, 4) as usize,
            b"v" => self.group.is_hidden = number != Some(0),
            b"plain" => self.group.is_hidden = false,
            b"bin" => {
                let length = (number.unwrap_or(0).max(0) as usize).min(self.rest.len());
                self.rest = &self.rest[length..];
            }
            b"ansicpg" => self.encoding = code_page(number.unwrap_or(0)).unwrap_or(WINDOWS_1252),
            b"fromhtml" => self.is_html = true,
            b"htmlrtf" => self.group.is_rtf_only = number != Some(0),
            b"htmltag" if self.is_html => self.group.is_rtf_only = false,
            b"fldinst" => self.group.destination = Destination::Field,
            b"template" => self.group.destination = Destination::Template,
            b"pict" => self.group.destination = Destination::Picture,
            b"objdata" => self.group.destination = Destination::Object,
            b"fonttbl" | b"colortbl" | b"stylesheet" | b"info" | b"listtable" | b"pntext" => {
                self.group.destination = Destination::Nowhere;
            }
            _ if is_optional => self.group.destination = Destination::Nowhere,
            _ => {}
        }
    }

    fn close(&mut self, destination: Destination, allowance: &Allowance, sink: &mut dyn Sink) {
        if matches!(destination, Destination::Text | Destination::Nowhere) {
            return;
        }
        let data = std::mem::take(&mut self.data);
        let code = || crate::cursor::narrow_text(&data);
        allowance.part(|| match destination {
            Destination::Field => read_fields(&code(), sink),
            Destination::Template => links_in_code(&code()).for_each(|link| {
                sink.link(link);
                sink.note(Finding::RemoteContent);
            }),
            Destination::Picture => sink.picture(&from_hex(&data)),
            _ => _ = read_object(Cursor::at(&from_hex(&data), 8), sink),
        });
    }
}

/// An embedded object has the names of its class, topic and item, and then its data (MS-OLEDS, 2.2.5).
fn read_object(mut rest: Cursor<'_>, sink: &mut dyn Sink) -> Option<()> {
    let mut sized = || rest.u32().map(|length| rest.take_up_to(length));
    let (class, _topic, _item, data) = (sized()?, sized()?, sized()?, sized()?);
    if class.eq_ignore_ascii_case(b"package\0") {
        return read_packaged(Cursor(data), sink);
    }
    sink.file("", Some(data));
    Some(())
}

fn from_hex(text: &[u8]) -> Vec<u8> {
    let mut digits = text.iter().filter_map(|&byte| char::from(byte).to_digit(16));
    std::iter::from_fn(|| Some((digits.next()? << 4 | digits.next()?) as u8)).collect()
}

fn code_page(number: i32) -> Option<&'static Encoding> {
    let label = match number {
        932 => "shift_jis".into(),
        936 => "gbk".into(),
        949 => "euc-kr".into(),
        950 => "big5".into(),
        65001 => "utf-8".into(),
        _ => format!("windows-{number}"),
    };
    Encoding::for_label(label.as_bytes())
}
