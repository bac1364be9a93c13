//! Office and OpenDocument files, RTF, and Outlook's own formats.

use std::io::{Cursor, Write};

use mailweir_message::Finding;

use crate::build::*;
use crate::{assert_read, file, findings, links, read};

fn relationship(kind: &str) -> String {
    format!(
        "<Relationships><Relationship Type='x/{kind}' Target='{LINK}' TargetMode='External'/></Relationships>"
    )
}

fn odt(body: &str, more: &[(&str, &[u8])]) -> Vec<u8> {
    let content =
        format!("<o:document-content xmlns:o='urn:opendocument'>{body}</o:document-content>");
    let parts = [
        ("mimetype", &b"application/vnd.oasis.opendocument.text"[..]),
        ("content.xml", content.as_bytes()),
    ];
    zip(&[&parts, more].concat())
}

pub fn compound(streams: &[(&str, &[u8])]) -> Vec<u8> {
    let mut file =
        cfb::CompoundFile::create_with_version(cfb::Version::V3, Cursor::new(Vec::new())).unwrap();
    for (path, bytes) in streams {
        if let Some((storage, _)) = path.rsplit_once('/') {
            file.create_storage_all(storage).unwrap();
        }
        file.create_stream(path).unwrap().write_all(bytes).unwrap();
    }
    file.into_inner().into_inner()
}

/// A document of Word 97 whose text is one piece.
pub fn doc(text: &str, flags: usize) -> Vec<u8> {
    let mut document = fields(&[(0xa5ec, 10), (flags, 2)]);
    document.resize(1024, 0);
    document.extend(wide(text));
    let pieces =
        fields(&[(2, 1), (16, 4), (0, 4), (text.chars().count(), 4), (0, 2), (1024, 4), (0, 2)]);
    compound(&[("WordDocument", &document), ("0Table", &pieces)])
}

#[test]
fn word_excel_and_powerpoint_give_their_text_and_links() {
    let runs = "<w:p><w:r><w:t>ver</w:t></w:r><w:r><w:t>if&#121; your</w:t><w:tab/><w:t>mailbox</w:t></w:r></w:p>\
        <w:p><w:del><w:r><w:delText>never</w:delText></w:r></w:del><w:r><w:t>today</w:t></w:r></w:p>";
    let link = relationship("hyperlink");
    assert_read("a.docx", &docx(runs, &[("word/_rels/document.xml.rels", link.as_bytes())]));
    let field = format!(
        "<w:instrText>HYPERLINK \"{}</w:instrText><w:instrText>{}\"</w:instrText>",
        &LINK[..12],
        &LINK[12..]
    );
    assert_read("", &docx(&(field + &paragraph(WORDS)), &[]));

    let package = |parts: [(&str, String); 2]| {
        let [one, other] = parts.each_ref().map(|(name, xml)| (*name, xml.as_bytes()));
        zip(&[("[Content_Types].xml", b"<Types/>"), one, other])
    };
    let strings = "<sst><si><t>verify your</t></si><si><t>mailbox today</t></si></sst>".into();
    let sheet =
        format!("<worksheet><c><f>HYPERLINK(&quot;{LINK}&quot;)</f><v>0</v></c></worksheet>");
    assert_read(
        "a.xlsx",
        &package([("xl/sharedStrings.xml", strings), ("xl/worksheets/sheet1.xml", sheet)]),
    );
    let slide = format!("<p:sld><a:p><a:r><a:t>{WORDS}</a:t></a:r></a:p></p:sld>");
    assert_read(
        "a.pptx",
        &package([("ppt/slides/slide1.xml", slide), ("ppt/slides/_rels/slide1.xml.rels", link)]),
    );
}

#[test]
fn open_document_gives_its_text_and_links_zipped_or_flat() {
    let body =
        format!("<t:h>verify<t:s/>your</t:h><t:p><t:a x:href='{LINK}'>mail</t:a>box today</t:p>");
    assert_read("a.odt", &odt(&body, &[]));
    let flat = format!(
        "<?xml version='1.0'?><office:document xmlns:office='urn:opendocument'>{body}</office:document>"
    );
    assert_read("a.fodt", flat.as_bytes());
}

#[test]
fn the_binary_formats_give_their_text_and_links() {
    assert_read(
        "a.doc",
        &doc(&format!("verify \u{13} HYPERLINK \"{LINK}\" \u{14}your\u{15} mailbox\rtoday"), 0),
    );
    let record = |kind: usize, data: &[u8]| [&fields(&[(kind, 2), (data.len(), 2)]), data].concat();
    let strings = [&fields(&[(1, 4), (1, 4), (WORDS.len(), 2), (0, 1)]), WORDS.as_bytes()].concat();
    let workbook = [record(0xfc, &strings), record(0x1b8, &wide(&format!("\0{LINK}\0")))].concat();
    assert_read("a.xls", &compound(&[("Workbook", &workbook)]));
    let atom =
        |kind: usize, data: &[u8]| [&fields(&[(0, 2), (kind, 2), (data.len(), 4)]), data].concat();
    let slides = [
        fields(&[(15, 2), (0x3ee, 2), (99, 4)]),
        atom(0xfa0, &wide(WORDS)),
        atom(0xfba, &wide(LINK)),
    ];
    assert_read("a.ppt", &compound(&[("PowerPoint Document", &slides.concat())]));
}

#[test]
fn rtf_gives_its_text_and_links_but_not_its_tables_or_hidden_text() {
    let rtf = format!(
        r#"{{\rtf1\ansi{{\fonttbl{{\f0 Arial;}}}}{{\*\generator Writer;}}v\'65rif\u121? {{\v minutes }}your\par
        {{\field{{\*\fldinst HYPERLINK "{LINK}"}}{{\fldrslt mailbox}}}} today}}"#
    );
    assert_read("a.doc", rtf.as_bytes());
    assert_eq!(findings("a.doc", rtf.as_bytes()), [Finding::HiddenText]);
}

#[test]
fn macros_encryption_and_embedded_programs_are_findings() {
    let macros = [
        docx("", &[("word/vbaProject.bin", b"x")]),
        docx("", &[("word/other.bin", &compound(&[("VBA/dir", b"x")]))]),
        odt("", &[("Basic/Standard/Module1.xml", b"<module/>")]),
        compound(&[("Macros/VBA/dir", b"x")]),
        compound(&[("Workbook", b"\x85\0\x06\0\0\0\0\0\0\x01")]),
    ];
    macros.iter().for_each(|bytes| assert_eq!(findings("", bytes), [Finding::Macros]));
    let encrypted = [
        compound(&[("EncryptionInfo", b"x"), ("EncryptedPackage", b"x")]),
        doc(WORDS, 0x100),
        odt("", &[("META-INF/manifest.xml", b"<m:manifest><m:encryption-data/></m:manifest>")]),
    ];
    encrypted.iter().for_each(|bytes| assert_eq!(findings("", bytes), [Finding::Encrypted]));
    let packaged =
        [b"\0\0\0\0\x02\0a\0C:\\a.bat\0\0\0\x03\0", &fields(&[(0, 4), (4, 4)])[..], b"echo"]
            .concat();
    let object = compound(&[("\u{1}Ole10Native", &packaged)]);
    assert_eq!(
        findings("a.docx", &docx("", &[("word/embeddings/a.bin", &object)])),
        [Finding::Program]
    );
    let template = relationship("attachedTemplate");
    let message =
        read(&[("a.docx", &docx("", &[("word/_rels/settings.xml.rels", template.as_bytes())]))]);
    assert_eq!(
        (&*message.contents.files[0].findings, links(&message)),
        (&[Finding::RemoteContent][..], vec![LINK])
    );
    assert_eq!(findings("a.docx", &docx(&paragraph(WORDS), &[])), []);
}

#[test]
fn words_hidden_text_is_left_out() {
    let hidden = |property: &str| format!("<w:r><w:rPr>{property}</w:rPr><w:t>minutes</w:t></w:r>");
    let file = file(
        "a.docx",
        &docx(&(hidden("<w:vanish/>") + &hidden("<w:sz w:val='2'/>") + &paragraph(WORDS)), &[]),
    );
    assert_eq!((&*file.text, &*file.findings), (WORDS, &[Finding::HiddenText][..]));
}

#[test]
fn tnef_gives_its_body_in_each_form_and_its_files() {
    let property = |id: usize, value: &[u8]| {
        [&fields(&[(1, 4), (0x102, 2), (id, 2), (1, 4), (value.len(), 4)]), value, b"\0\0\0"]
            .concat()
    };
    assert_read("winmail.dat", &tnef(&[(0x6_9003, &property(0x1013, page(WORDS).as_bytes()))]));
    // The first twelve bytes refer to the compressor's prelude, and the others stand for themselves.
    let rtf =
        format!(r"\fromhtml1{{\*\htmltag <a href={LINK}>}}\htmlrtf minutes\htmlrtf0 {WORDS}}}");
    let mut packed = [b"\0\0\0\0\0\0\0\0LZFu\0\0\0\0\x01\0\x09", &rtf.as_bytes()[..7]].concat();
    packed.extend(rtf.as_bytes()[7..].chunks(8).flat_map(|run| [&[0], run].concat()));
    assert_read("winmail.dat", &tnef(&[(0x6_9003, &property(0x1009, &packed))]));

    let inner = page("mailbox today");
    let attributes = [
        (0x6_9002, &[0; 14][..]),
        (0x1_8010, b"a.html\0"),
        (0x6_800f, inner.as_bytes()),
        (0x6_9002, &[0; 14]),
        (0x1_8010, b"b.js\0"),
    ];
    let file = file(
        "winmail.dat",
        &tnef(&[&[(0x2_800c, &b"verify your\0"[..])], &attributes[..]].concat()),
    );
    assert_eq!(
        (&*file.text, &*file.findings),
        ("mailbox today\nverify your", &[Finding::Program][..])
    );
}

#[test]
fn a_message_that_outlook_saved_gives_its_body_and_its_files() {
    let message = compound(&[
        ("__substg1.0_1000001F", &wide(WORDS)),
        ("__attach_version1.0_#00000000/__substg1.0_37010102", &Pdf::showing("", LINK).bytes()),
    ]);
    assert_read("a.msg", &message);
}
