//! Reads a PDF: the text, links and pictures of its pages, its scripts, forms and embedded files.
//!
//! hayro-syntax parses objects, but its document layer unpacks streams without a limit, and lopdf's
//! loads every object at once. So the layer above the objects is here, where each step is counted.

mod actions;
mod crypt;
mod drawing;
mod file;
mod filters;
mod font;
mod geometry;
mod glyphs;
mod image;
mod page;
mod text;
mod value;
mod xref;

use foldhash::HashSet;
use memchr::memmem;

use self::actions::Walk;
use self::crypt::Crypt;
use self::file::File;
use self::geometry::Bounds;
use self::page::Painter;
use self::value::Value;
use crate::{Allowance, Finding, Sink};

/// Later pages are not read.
const MAX_PAGES: usize = 200;
/// After this many pages, and enough text, only the links of a page are read.
const FIRST_PAGES: usize = 5;

/// A page, with what it inherits from the nodes above it.
#[derive(Clone)]
struct Page {
    dictionary: Value,
    resources: Value,
    bounds: Bounds,
}

/// The file needs a password.
struct Locked;

pub(crate) fn read(bytes: &[u8], allowance: &Allowance, sink: &mut dyn Sink) -> Option<()> {
    // Offsets count from the header, wherever that stands.
    let bytes = &bytes[memmem::find(bytes, b"%PDF-")?..];
    allowance.spend(bytes.len() / 16)?;
    let opened =
        open_as_declared(bytes, allowance).and_then(|(file, root, pages)| match pages[..] {
            [] => open_by_search(bytes, allowance),
            _ => Ok((file, root, pages)),
        });
    let Ok((file, root, pages)) = opened else {
        sink.note(Finding::Encrypted);
        return Some(());
    };
    if file.crypt.is_some() {
        sink.note(Finding::Restricted);
    }
    // Links come first, since they cost little and a page can cost much.
    let mut walk = Walk::new(&file);
    let forms: Vec<_> =
        pages.iter().map(|p| allowance.sparing(|| walk.page(&p.dictionary, sink))).collect();
    allowance.sparing(|| walk.catalogue(&root, sink));
    let mut painter = Painter::new(&file, sink);
    for (number, (page, forms)) in pages.iter().zip(forms).enumerate() {
        if number < FIRST_PAGES || !painter.pen.has_enough() {
            let contents = file.get(&page.dictionary, "Contents");
            allowance.sparing(|| painter.page(&contents, &page.resources, page.bounds, &forms));
        }
    }
    painter.sink.text(&painter.pen.text);
    if painter.pen.has_hidden_text {
        painter.sink.note(Finding::HiddenText);
    }
    (!pages.is_empty()).then_some(())
}

/// A file, its catalogue and its pages.
type Opened<'a> = Result<(File<'a>, Value, Vec<Page>), Locked>;

fn open_as_declared<'a>(bytes: &'a [u8], allowance: &'a Allowance) -> Opened<'a> {
    let mut file =
        File::new(bytes, allowance, allowance.sparing(|| xref::declared(bytes, allowance)));
    unlock(&mut file)?;
    let root = file.get(&file.table.trailer, "Root");
    let pages = pages_below(&file, vec![root.entry("Pages")]);
    Ok((file, root, pages))
}

fn open_by_search<'a>(bytes: &'a [u8], allowance: &'a Allowance) -> Opened<'a> {
    let mut file = File::new(bytes, allowance, xref::search(bytes, allowance));
    let last =
        |file: &File<'_>, kind: &[u8]| xref::of_type(file, &[kind]).into_iter().next().map(|o| o.1);
    if file.table.trailer.is_null() {
        file.table.trailer = last(&file, b"XRef").unwrap_or_default();
    }
    unlock(&mut file)?;
    xref::add_bundled(&mut file);
    let mut root = file.get(&file.table.trailer, "Root");
    if root.entry("Pages").is_null() {
        root = last(&file, b"Catalog").unwrap_or_default();
    }
    let mut pages = pages_below(&file, vec![root.entry("Pages")]);
    if pages.is_empty() {
        pages =
            pages_below(&file, xref::of_type(&file, &[b"Page"]).into_iter().map(|o| o.1).collect());
    }
    Ok((file, root, pages))
}

fn unlock(file: &mut File<'_>) -> Result<(), Locked> {
    let encrypt = file.get(&file.table.trailer, "Encrypt");
    if !encrypt.entries().is_empty() {
        file.crypt = Some(Crypt::open(file, &encrypt).ok_or(Locked)?);
        file.forget();
    }
    Ok(())
}

/// The pages in the trees below these nodes (ISO 32000, 7.7.3), from the last node to the first.
fn pages_below(file: &File<'_>, nodes: Vec<Value>) -> Vec<Page> {
    let top = |dictionary| Page { dictionary, resources: Value::Null, bounds: Bounds::EVERYTHING };
    let mut pending: Vec<_> = nodes.into_iter().map(top).collect();
    let (mut pages, mut seen) = (Vec::new(), HashSet::default());
    while let Some(mut node) = pending.pop() {
        if matches!(node.dictionary, Value::Reference(number) if !seen.insert(number)) {
            continue;
        }
        node.dictionary = file.resolve(&node.dictionary);
        let resources = file.get(&node.dictionary, "Resources");
        if !resources.is_null() {
            node.resources = resources;
        }
        if let Some([left, bottom, right, top]) = file.numbers(&node.dictionary, "MediaBox")
            && left != right
        {
            node.bounds = Bounds::around([[left, bottom], [right, top]]);
        }
        let kids = file.get(&node.dictionary, "Kids");
        if kids.is_null() && !node.dictionary.entries().is_empty() {
            if file.allowance.within(pages.len() < MAX_PAGES).is_none() {
                break;
            }
            pages.push(node);
        } else if file.allowance.hold(size_of::<Page>() * kids.items().len()).is_some() {
            let kids = kids.items().iter().rev();
            pending.extend(kids.map(|kid| Page { dictionary: kid.clone(), ..node.clone() }));
        }
    }
    pages
}
