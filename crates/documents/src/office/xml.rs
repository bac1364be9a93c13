//! Takes the text and links out of the XML of Office and OpenDocument files.
//!
//! Elements go by their local names, since a document chooses its own prefixes. No entity that a
//! document defines is expanded, and nesting is only counted, so the work is linear in the bytes.

use std::borrow::Cow;

use encoding_rs::UTF_8;
use quick_xml::escape::{resolve_predefined_entity, unescape};
use quick_xml::events::{BytesStart, Event};
use quick_xml::reader::Reader;

use crate::sink::ENOUGH_TEXT_BYTES;
use crate::{Allowance, Finding, Sink, links_in_code};

/// The rest of a longer file is not read. The parser keeps the name of each open element.
const MAX_BYTES: usize = 4 << 20;
/// Word's text is too small to read below this many half points.
const MIN_HALF_POINTS: u32 = 4;

/// What has been found in the parts of one document.
#[derive(Default)]
pub(crate) struct Document {
    text: String,
    /// The instructions of fields and the formulas of cells, which can hold links.
    code: String,
    /// The parts that the package names as its main document, in lower case.
    pub main_parts: Vec<String>,
}

/// Where in a part the parser is.
#[derive(Default)]
struct Place {
    /// Inside Office's `t`, or a spreadsheet's `Data`.
    in_text: bool,
    in_code: bool,
    /// How many of OpenDocument's paragraphs and headings are open. All text in them is shown.
    paragraphs: usize,
    is_open_document: bool,
    /// How many elements are open whose content is not shown.
    unshown: usize,
    run_is_hidden: bool,
}

pub(crate) fn read_flat(file: &[u8], allowance: &Allowance, sink: &mut dyn Sink) -> Option<()> {
    let mut document = Document::default();
    let outcome = document.read(file, allowance, sink);
    document.finish(sink);
    outcome
}

fn attribute<'a>(tag: &'a BytesStart<'_>, name: &str) -> Option<Cow<'a, str>> {
    // The check for repeated attributes takes quadratic time.
    let mut attributes = tag.attributes();
    let mut attributes = attributes.with_checks(false).map_while(Result::ok);
    let value = attributes.find(|found| found.key.local_name().as_ref() == name)?.value;
    let unescaped = value.contains('&').then(|| unescape(&value).ok().map(Cow::into_owned));
    Some(unescaped.flatten().map_or(value, Cow::Owned))
}

fn is_unshown(name: &str) -> bool {
    // The old form of a drawing repeats its text, and `rPh` is a guide to pronunciation.
    matches!(name, "Fallback" | "rPh" | "tracked-changes" | "binary-data")
}

impl Document {
    pub fn has_enough(&self) -> bool {
        self.text.len() >= ENOUGH_TEXT_BYTES
    }

    pub fn read(&mut self, part: &[u8], allowance: &Allowance, sink: &mut dyn Sink) -> Option<()> {
        let most = MAX_BYTES.min(allowance.work());
        allowance.within(part.len() <= most);
        let part = &part[..part.len().min(most)];
        allowance.spend(part.len())?;
        let xml = UTF_8.decode(part).0;
        let (mut reader, mut place) = (Reader::from_str(&xml), Place::default());
        let config = reader.config_mut();
        (config.check_end_names, config.allow_unmatched_ends) = (false, true);
        config.allow_dangling_amp = true;
        loop {
            match reader.read_event().ok()? {
                Event::Start(tag) => self.open(&tag, &mut place, sink),
                Event::Empty(tag) => {
                    self.open(&tag, &mut place, sink);
                    self.close(tag.local_name().as_ref(), &mut place);
                }
                Event::End(tag) => self.close(tag.local_name().as_ref(), &mut place),
                Event::Text(text) => self.characters(&text, &place, sink),
                Event::CData(text) => self.characters(&text, &place, sink),
                Event::GeneralRef(entity) => match entity.resolve_char_ref() {
                    Ok(Some(c)) => self.characters(c.encode_utf8(&mut [0; 4]), &place, sink),
                    _ => {
                        let text = resolve_predefined_entity(&entity).unwrap_or_default();
                        self.characters(text, &place, sink);
                    }
                },
                Event::Eof => return Some(()),
                _ => {}
            }
        }
    }

    fn open(&mut self, tag: &BytesStart<'_>, place: &mut Place, sink: &mut dyn Sink) {
        let value = |name: &str| attribute(tag, name).unwrap_or_default();
        match tag.local_name().as_ref() {
            "t" | "Data" => place.in_text = true,
            "instrText" | "f" => place.in_code = true,
            "fldSimple" => self.add_code(&(value("instr") + " ")),
            "r" => place.run_is_hidden = false,
            "vanish" => place.run_is_hidden |= !matches!(&*value("val"), "0" | "false" | "off"),
            "sz" => {
                place.run_is_hidden |= value("val").parse().is_ok_and(|n: u32| n < MIN_HALF_POINTS)
            }
            "document" | "document-content" | "document-styles" => {
                place.is_open_document |= tag.attributes_raw().contains("opendocument");
            }
            "p" | "h" if place.is_open_document => place.paragraphs += 1,
            "tab" | "br" | "s" | "line-break" => self.separate(' '),
            "Relationship" => self.relationship(tag, sink),
            "Override" | "Default" => {
                let kind = value("ContentType").to_ascii_lowercase();
                if kind.contains("vbaproject") || kind.contains("macrosheet") {
                    sink.note(Finding::Macros);
                }
            }
            "encryption-data" => sink.note(Finding::Encrypted),
            "module" | "docSuppData" => sink.note(Finding::Macros),
            "ddeLink" => sink.note(Finding::Program),
            "a" | "hlink" | "Cell" | "event-listener" | "section-source" | "floating-frame" => {
                let target = ["href", "dest", "HRef"].into_iter().find_map(|n| attribute(tag, n));
                if let Some(target) = target.filter(|target| !target.starts_with(['#', '.'])) {
                    sink.link(&target);
                }
            }
            name if is_unshown(name) => place.unshown += 1,
            _ => {}
        }
    }

    fn close(&mut self, name: &str, place: &mut Place) {
        match name {
            "t" => place.in_text = false,
            "instrText" => place.in_code = false,
            "f" => {
                place.in_code = false;
                self.add_code(" ");
            }
            "r" => place.run_is_hidden = false,
            "p" | "h" => {
                place.paragraphs = place.paragraphs.saturating_sub(1);
                self.separate('\n');
            }
            "si" | "is" | "Data" => {
                place.in_text = false;
                self.separate('\n');
            }
            "fldChar" => self.add_code(" "),
            name if is_unshown(name) => place.unshown = place.unshown.saturating_sub(1),
            _ => {}
        }
    }

    fn relationship(&mut self, tag: &BytesStart<'_>, sink: &mut dyn Sink) {
        let [kind, target, mode] =
            ["Type", "Target", "TargetMode"].map(|name| attribute(tag, name).unwrap_or_default());
        let kind = kind.rsplit('/').next().unwrap_or_default();
        if kind == "officeDocument" && self.main_parts.is_empty() {
            self.main_parts.push(target.trim_start_matches('/').to_ascii_lowercase());
        } else if mode == "External" && kind == "hyperlink" {
            sink.link(&target);
        } else if mode == "External" {
            // A template on the author's own disk is usual, and is not loaded.
            for link in links_in_code(&target) {
                sink.link(link);
                sink.note(Finding::RemoteContent);
            }
        }
    }

    fn characters(&mut self, text: &str, place: &Place, sink: &mut dyn Sink) {
        if place.in_code {
            self.add_code(text);
        } else if (place.in_text || place.paragraphs > 0) && place.unshown == 0 {
            if place.run_is_hidden && !text.trim().is_empty() {
                sink.note(Finding::HiddenText);
            } else if text.trim().is_empty() {
                self.separate(' ');
            } else if !self.has_enough() {
                self.text.push_str(&text[..text.floor_char_boundary(ENOUGH_TEXT_BYTES)]);
            }
        }
    }

    fn separate(&mut self, blank: char) {
        if !self.text.ends_with([' ', '\n']) {
            self.text.push(blank);
        }
    }

    fn add_code(&mut self, code: &str) {
        if self.code.len() < 4 * ENOUGH_TEXT_BYTES {
            self.code.push_str(&code[..code.floor_char_boundary(ENOUGH_TEXT_BYTES)]);
        }
    }

    pub fn finish(self, sink: &mut dyn Sink) {
        sink.text(&self.text);
        read_fields(&self.code, sink);
    }
}

/// Takes the links from the instructions of fields. A DDE field starts a program.
pub(super) fn read_fields(code: &str, sink: &mut dyn Sink) {
    links_in_code(code).for_each(|link| sink.link(link));
    let is_dde = |word: &str| ["dde", "ddeauto"].iter().any(|dde| word.eq_ignore_ascii_case(dde));
    if code.split_whitespace().any(is_dde) {
        sink.note(Finding::Program);
    }
}
