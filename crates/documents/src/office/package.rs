//! Reads the zip files of Office Open XML (ECMA-376) and OpenDocument.
//!
//! A part can have any name, so all XML parts are read but those that are known to hold no text, and
//! every other part goes by its content.

use super::xml::Document;
use crate::archive::zip::Member;
use crate::{Allowance, Finding, Kind, Name, Sink};

/// The rest of a longer XML part is not read.
const MAX_PART_BYTES: usize = 4 << 20;
/// Later pictures are not looked at. The smallest files come first.
const MAX_PICTURES: usize = 100;

/// Parts that a viewer does not show, by the start of their names.
const UNSHOWN: [&str; 16] = [
    "docprops/",
    "customxml/",
    "word/theme/",
    "word/styles",
    "word/glossary/",
    "word/numbering",
    "word/fonts/",
    "xl/theme/",
    "xl/styles",
    "xl/calcchain",
    "ppt/theme/",
    "ppt/slidelayouts/",
    "ppt/slidemasters/",
    "ppt/notesmasters/",
    "thumbnails/",
    "meta.xml",
];

pub(crate) fn read(members: &[Member<'_>], allowance: &Allowance, sink: &mut dyn Sink) {
    let mut parts: Vec<_> = members.iter().map(|m| (m.name.to_ascii_lowercase(), m)).collect();
    // The sort is stable, so parts of one rank but the slides stay in the order of their sizes.
    parts.sort_by_cached_key(|(name, _)| rank(name));
    let (mut document, mut pictures) = (Document::default(), 0);
    for (name, member) in parts {
        let is_basic = name.starts_with("basic/") && !name.contains("script-l");
        if is_basic || name.contains("vbaproject") || name.contains("macrosheets/") {
            sink.note(Finding::Macros);
            continue;
        }
        let claim = Name::new(&name).claim();
        if claim.is_some_and(Kind::runs) {
            if name.starts_with("scripts/") {
                sink.note(Finding::Macros);
            }
            member.hand_over(allowance, sink);
            continue;
        }
        let is_xml = name.ends_with(".xml") || name.ends_with(".rels");
        let is_sheet = name.starts_with("xl/worksheets/sheet");
        // Unless another part points at it, which the relationships of the package then say.
        let is_unshown = UNSHOWN.iter().any(|start| name.starts_with(start))
            && !document.main_parts.contains(&name);
        if is_unshown || (is_sheet && document.has_enough()) {
            continue;
        }
        allowance.part(|| {
            let bytes =
                member.unpack(allowance, if is_xml { MAX_PART_BYTES } else { usize::MAX })?;
            match Kind::of(&bytes) {
                Kind::Picture => {
                    pictures += 1;
                    allowance.within(pictures <= MAX_PICTURES)?;
                    sink.picture(&bytes);
                }
                Kind::Xml | Kind::FlatOffice => document.read(&bytes, allowance, sink)?,
                _ if is_xml => document.read(&bytes, allowance, sink)?,
                // Fonts, printer settings, metafiles and the file that names the type.
                Kind::Unknown | Kind::Empty | Kind::Svg => {}
                Kind::Text if name == "mimetype" => {}
                _ => sink.file(&member.name, Some(&bytes)),
            }
            Some(())
        });
    }
    document.finish(sink);
}

/// Relationships come first, since they hold the links. Then comes the main text, slide by slide.
fn rank(name: &str) -> (u8, u32) {
    let slide = name.strip_prefix("ppt/slides/slide").and_then(|rest| rest.strip_suffix(".xml"));
    match name {
        _ if name.ends_with(".rels") || name == "[content_types].xml" => (0, 0),
        "word/document.xml" | "xl/sharedstrings.xml" | "content.xml" => (1, 0),
        _ => slide.and_then(|number| number.parse().ok()).map_or((2, 0), |number| (1, number)),
    }
}
