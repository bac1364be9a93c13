//! Writes small files of each format, and messages that carry them.
#![allow(dead_code, reason = "two test programs share this, and each uses a part")]

use std::io::Write;

use flate2::write::{DeflateEncoder, GzEncoder, ZlibEncoder};
use flate2::{Compression, Crc};

pub const WORDS: &str = "verify your mailbox today";
pub const LINK: &str = "https://bait.example/pay";
/// The rows of a QR code for [`LINK`], with the leftmost module in the lowest bit.
#[rustfmt::skip]
pub const CODE: [u32; 25] = [
    0x1fd507f, 0x1059641, 0x175975d, 0x1747b5d, 0x1753d5d, 0x105d541, 0x1fd557f, 0x8d00, 0x7ce47d, 0x891d88,
    0x1b4d66a, 0x106d10a, 0x1d72b75, 0xa93119, 0x1b9e6d5, 0x11fd739, 0x5ff341, 0x31c500, 0x1d51a7f, 0x1310941,
    0x5fff5d, 0x1f7915d, 0x163035d, 0x13fd641, 0x1fced7f,
];
/// The start of a program for Windows.
pub const PROGRAM: &[u8] = b"MZ\x90\0\x03\0\0\0\x04\0\0\0\xff\xff\0\0";

/// Whether a pixel is dark in a picture of the code, with a margin of four modules.
pub fn is_dark(x: usize, y: usize, module: usize) -> bool {
    let [column, row] = [x, y].map(|at| (at / module).wrapping_sub(4));
    column < 25 && CODE.get(row).is_some_and(|row| row >> column & 1 == 1)
}

pub fn base64(file: &[u8]) -> String {
    encodify::base64::MIME.encode(file).replace('\r', "")
}

/// A message with this text, and these files under these names. Their type says nothing.
pub fn mail(text: &str, files: &[(&str, &[u8])]) -> String {
    let part = |(name, file): &(&str, &[u8])| {
        format!(
            "--b\nContent-Type: application/octet-stream\nContent-Transfer-Encoding: base64\n\
             Content-Disposition: attachment; filename=\"{name}\"\n\n{}\n",
            base64(file)
        )
    };
    let parts: String = files.iter().map(part).collect();
    format!(
        "Subject: A note\nContent-Type: multipart/mixed; boundary=b\n\n--b\n\n{text}\n{parts}--b--\n"
    )
}

pub fn page(words: &str) -> String {
    format!("<html><body><p>{words}</p><a href='{LINK}'></a></body></html>")
}

pub fn zlib(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// Each number in little-endian order, in this many bytes.
pub fn fields(numbers: &[(usize, usize)]) -> Vec<u8> {
    numbers
        .iter()
        .flat_map(|&(number, bytes)| (number as u128).to_le_bytes()[..bytes].to_vec())
        .collect()
}

pub fn wide(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

pub fn zip(members: &[(&str, &[u8])]) -> Vec<u8> {
    zip_with(members, 0, true)
}

/// A zip file whose members have these flags.
pub fn zip_with(members: &[(&str, &[u8])], flags: usize, compresses: bool) -> Vec<u8> {
    let (mut file, mut directory) = (Vec::new(), Vec::new());
    for &(name, bytes) in members {
        let (mut encoder, mut sum) =
            (DeflateEncoder::new(Vec::new(), Compression::fast()), Crc::new());
        encoder.write_all(bytes).unwrap();
        sum.update(bytes);
        let (method, packed) =
            if compresses { (8, encoder.finish().unwrap()) } else { (0, bytes.into()) };
        let start = fields(&[(20, 2), (flags, 2), (method, 2), (0, 4), (sum.sum() as usize, 4)]);
        let common =
            [start, fields(&[(packed.len(), 4), (bytes.len(), 4), (name.len(), 2), (0, 2)])]
                .concat();
        let place = fields(&[(0, 10), (file.len(), 4)]);
        directory.extend([b"PK\x01\x02\x14\0", &common[..], &place, name.as_bytes()].concat());
        file.extend([b"PK\x03\x04", &common[..], name.as_bytes(), &packed].concat());
    }
    let count = (members.len(), 2);
    let end = fields(&[(0, 4), count, count, (directory.len(), 4), (file.len(), 4), (0, 2)]);
    [&file[..], &directory, b"PK\x05\x06", &end].concat()
}

/// A Word document with this XML in its body, and these further parts.
pub fn docx(body: &str, more: &[(&str, &[u8])]) -> Vec<u8> {
    let document = format!(
        "<?xml version='1.0'?><w:document xmlns:w='w'><w:body>{body}</w:body></w:document>"
    );
    let parts =
        [("[Content_Types].xml", &b"<Types/>"[..]), ("word/document.xml", document.as_bytes())];
    zip(&[&parts, more].concat())
}

pub fn paragraph(text: &str) -> String {
    format!("<w:p><w:r><w:t>{text}</w:t></w:r></w:p>")
}

/// A stream object of a PDF.
pub fn stream(entries: &str, data: &[u8]) -> Vec<u8> {
    [format!("<<{entries}/Length {}>>stream\n", data.len()).as_bytes(), data, b"\nendstream"]
        .concat()
}

/// A PDF of one page. Objects 1 to 4 are the catalogue, the page tree, the page and its content.
#[derive(Clone, Default)]
pub struct Pdf {
    pub objects: Vec<Vec<u8>>,
}

impl Pdf {
    /// The font `F` is Helvetica, unless `resources` has fonts. Further objects count from 5.
    pub fn new(content: &str, page_entries: &str, resources: &str, more: &[&[u8]]) -> Self {
        let fonts = if resources.contains("/Font") {
            ""
        } else {
            "/Font<</F<</Subtype/Type1/BaseFont/Helvetica>>>>"
        };
        let page = format!(
            "<</Type/Page/Parent 2 0 R/Contents 4 0 R/Resources<<{fonts}{resources}>>{page_entries}>>"
        );
        let first = [
            b"<</Type/Catalog/Pages 2 0 R>>".to_vec(),
            b"<</Type/Pages/Kids[3 0 R]/Count 1/MediaBox[0 0 612 792]>>".to_vec(),
            page.into_bytes(),
            stream("", content.as_bytes()),
        ];
        Self {
            objects: first.into_iter().chain(more.iter().map(|object| object.to_vec())).collect(),
        }
    }

    pub fn showing(words: &str, link: &str) -> Self {
        let annotations = format!("/Annots[<</Subtype/Link/A<</S/URI/URI({link})>>>>]");
        Self::new(&format!("BT /F 12 Tf 50 700 Td ({words}) Tj ET"), &annotations, "", &[])
    }

    pub fn with(mut self, number: usize, object: impl Into<Vec<u8>>) -> Self {
        self.objects[number - 1] = object.into();
        self
    }

    fn append(file: &mut Vec<u8>, number: usize, object: &[u8]) -> usize {
        let offset = file.len();
        file.extend([format!("{number} 0 obj\n").as_bytes(), object, b"\nendobj\n"].concat());
        offset
    }

    /// The file, with a table of cross-references.
    pub fn bytes(&self) -> Vec<u8> {
        let (mut file, size) = (b"%PDF-1.4\n".to_vec(), self.objects.len() + 1);
        let mut table = format!("xref\n0 {size}\n0000000000 65535 f \n");
        for (number, object) in (1..).zip(&self.objects) {
            table += &format!("{:010} 00000 n \n", Self::append(&mut file, number, object));
        }
        let end = format!(
            "{table}trailer\n<</Size {size}/Root 1 0 R>>\nstartxref\n{}\n%%EOF\n",
            file.len()
        );
        [file, end.into()].concat()
    }

    /// The file, with all but its streams in an object stream, and a stream of cross-references.
    pub fn bundled(&self) -> Vec<u8> {
        let (mut file, bundle) = (b"%PDF-1.5\n".to_vec(), self.objects.len() + 1);
        let (mut rows, mut index, mut bodies, mut count) =
            (vec![0; 4], String::new(), Vec::new(), 0);
        let at = |offset: usize| [1, (offset >> 8) as u8, offset as u8, 0];
        for (number, object) in (1..).zip(&self.objects) {
            if object.ends_with(b"endstream") {
                rows.extend(at(Self::append(&mut file, number, object)));
            } else {
                rows.extend([2, 0, bundle as u8, count]);
                index += &format!("{number} {} ", bodies.len());
                bodies.extend([object, &b" "[..]].concat());
                count += 1;
            }
        }
        let entries = format!("/Type/ObjStm/N {count}/First {}/Filter/FlateDecode", index.len());
        let packed = stream(&entries, &zlib(&[index.as_bytes(), &bodies].concat()));
        rows.extend(at(Self::append(&mut file, bundle, &packed)));
        // Each row is given as its difference from the one above.
        let above = |at: usize| at.checked_sub(4).map_or(0, |at| rows[at]);
        let differences: Vec<_> =
            (0..rows.len()).map(|at| rows[at].wrapping_sub(above(at))).collect();
        let predicted: Vec<_> =
            differences.chunks(4).flat_map(|row| [&[2], row].concat()).collect();
        let entries = format!(
            "/Type/XRef/Size {}/W[1 2 1]/Root 1 0 R/Filter/FlateDecode/DecodeParms<</Predictor 12/Columns 4>>",
            bundle + 1
        );
        let start = Self::append(&mut file, bundle + 1, &stream(&entries, &zlib(&predicted)));
        [file, format!("startxref\n{start}\n%%EOF\n").into()].concat()
    }
}

/// Outlook's `winmail.dat`, with these attributes.
pub fn tnef(attributes: &[(usize, &[u8])]) -> Vec<u8> {
    let attribute = |&(id, value): &(usize, &[u8])| {
        let sum = value.iter().map(|&byte| usize::from(byte)).sum();
        [fields(&[(1, 1), (id, 4), (value.len(), 4)]), value.into(), fields(&[(sum, 2)])].concat()
    };
    b"\x78\x9f\x3e\x22\x01\0".iter().copied().chain(attributes.iter().flat_map(attribute)).collect()
}
