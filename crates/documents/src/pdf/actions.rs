//! Reads what a PDF does beside showing pages (ISO 32000, 12.5 to 12.7): links, scripts, the programs
//! that it starts, its forms and its embedded files.

use encoding_rs::{Encoding, UTF_8};
use foldhash::HashSet;

use super::file::File;
use super::geometry::Matrix;
use super::value::Value;
use crate::cursor::narrow_text;
use crate::{Finding, Sink, links_in_code};

/// The rest of a longer script is not searched for links.
const MAX_SCRIPT_BYTES: usize = 256 << 10;
/// The flags of an annotation that is not shown, and of a field that takes a password.
const HIDDEN: usize = 1 << 1;
const PASSWORD: usize = 1 << 13;

/// What an object is to the one that refers to it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    /// An annotation, a field or a bookmark, which may have actions and children.
    Holder,
    /// An action, and whether it runs unasked.
    Action(bool),
    /// A node of the tree of scripts' or files' names.
    Names,
    File,
}

/// Walks from some objects to all that they lead to, and to each of those once.
pub(super) struct Walk<'a> {
    file: &'a File<'a>,
    pending: Vec<(Value, Role)>,
    seen: HashSet<u32>,
}

/// A text string (7.9.2.2).
fn text_of(bytes: &[u8]) -> String {
    match Encoding::for_bom(bytes) {
        Some(_) => UTF_8.decode(bytes).0.into_owned(),
        None => narrow_text(bytes),
    }
}

impl<'a> Walk<'a> {
    pub fn new(file: &'a File<'a>) -> Self {
        Self { file, pending: Vec::new(), seen: HashSet::default() }
    }

    /// Reads the actions, fields, bookmarks and files of the document as a whole.
    pub fn catalogue(&mut self, root: &Value, sink: &mut dyn Sink) {
        let (file, names) = (self.file, self.file.get(root, "Names"));
        self.add(&file.get(root, "Outlines").entry("First"), Role::Holder);
        self.add(&file.get(root, "AcroForm").entry("Fields"), Role::Holder);
        self.add(&names.entry("EmbeddedFiles"), Role::Names);
        self.add(&names.entry("JavaScript"), Role::Names);
        self.add(&root.entry("OpenAction"), Role::Action(true));
        self.add_triggered(root, true);
        self.finish(sink);
    }

    /// Reads the annotations of a page. Returns the forms that show them, each with its place.
    pub fn page(&mut self, page: &Value, sink: &mut dyn Sink) -> Vec<(Value, Matrix)> {
        let (file, annotations) = (self.file, self.file.get(page, "Annots"));
        self.add(&annotations, Role::Holder);
        self.add_triggered(page, true);
        self.finish(sink);
        let shown = annotations.items().iter().map(|one| file.resolve(one)).filter_map(|one| {
            let form = file.get(&file.get(&one, "AP"), "N");
            let is_shown = file.get(&one, "F").size().unwrap_or(0) & HIDDEN == 0;
            (is_shown && matches!(form, Value::Stream(_))).then_some(())?;
            let ([x, y], [left, bottom]) =
                (file.numbers(&one, "Rect")?, file.numbers(&form, "BBox")?);
            Some((form, Matrix::shift(x - left, y - bottom)))
        });
        shown.collect()
    }

    /// Adds an object, or each in an array. They are visited in their order.
    fn add(&mut self, value: &Value, role: Role) {
        if matches!(*value, Value::Reference(number) if !self.seen.insert(number)) {
            return;
        }
        let resolved = self.file.resolve(value);
        for item in resolved.items().iter().rev() {
            if self.file.allowance.spend(8).and(self.file.allowance.hold(32)).is_none() {
                return;
            }
            if !matches!(*item, Value::Reference(number) if !self.seen.insert(number)) {
                self.pending.push((item.clone(), role));
            }
        }
    }

    fn add_triggered(&mut self, holder: &Value, is_unasked: bool) {
        // No object has more kinds of trigger.
        for (_, action) in self.file.get(holder, "AA").entries().iter().take(16) {
            self.add(action, Role::Action(is_unasked));
        }
    }

    fn finish(&mut self, sink: &mut dyn Sink) {
        while let Some((value, role)) = self.pending.pop() {
            let (file, object) = (self.file, &self.file.resolve(&value));
            match role {
                Role::Holder => {
                    let is_text_field = file.get(object, "FT").bytes() == b"Tx";
                    if is_text_field && file.get(object, "Ff").size().unwrap_or(0) & PASSWORD != 0 {
                        sink.note(Finding::PasswordForm);
                    }
                    for key in ["Next", "First", "Kids"] {
                        self.add(&object.entry(key), Role::Holder);
                    }
                    self.add(&object.entry("FS"), Role::File);
                    self.add(&object.entry("A"), Role::Action(false));
                    self.add_triggered(object, false);
                }
                Role::Names if object.entry("S").is_null() && object.entry("EF").is_null() => {
                    for key in ["Kids", "Names"] {
                        self.add(&object.entry(key), Role::Names);
                    }
                }
                Role::Names | Role::File if !object.entry("EF").is_null() => {
                    let streams = file.get(object, "EF");
                    let stream = file.get_either(&streams, ["UF", "F"]);
                    let name = self.text(&file.get_either(object, ["UF", "F"]));
                    file.embedded(&stream, |bytes| sink.file(&name, bytes));
                }
                _ => self.action(object, role == Role::Action(true), sink),
            }
        }
    }

    fn text(&self, string: &Value) -> String {
        let work = self.file.allowance.spend(string.bytes().len());
        work.map(|()| text_of(string.bytes())).unwrap_or_default()
    }

    fn action(&mut self, action: &Value, is_unasked: bool, sink: &mut dyn Sink) {
        let file = self.file;
        let target = file.get(action, "F");
        let target = if target.entries().is_empty() { target } else { file.get(&target, "F") };
        match file.get(action, "S").bytes() {
            b"URI" => {
                sink.link(&self.text(&file.get(action, "URI")));
                if is_unasked {
                    sink.note(Finding::RemoteContent);
                }
            }
            b"JavaScript" => {
                sink.note(Finding::Script);
                let script = file.get(action, "JS");
                let bytes = file.data(&script, MAX_SCRIPT_BYTES).unwrap_or_default();
                let code = if bytes.is_empty() { self.text(&script) } else { text_of(&bytes) };
                links_in_code(&code).for_each(|link| sink.link(link));
                file.allowance.release(bytes);
            }
            kind @ (b"Launch" | b"SubmitForm" | b"GoToR" | b"ImportData") => {
                let target = self.text(&target);
                links_in_code(&target).for_each(|link| sink.link(link));
                if kind == b"Launch" && !target.starts_with("http") {
                    sink.note(Finding::Program);
                }
            }
            _ => {}
        }
        self.add(&action.entry("Next"), Role::Action(is_unasked));
    }
}

impl File<'_> {
    fn embedded(&self, stream: &Value, take: impl FnOnce(Option<&[u8]>)) {
        self.allowance.part(|| take(self.data(stream, usize::MAX).as_deref()));
    }
}
