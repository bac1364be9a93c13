//! PDF: its text, links, pictures and findings.

use image::{GrayImage, ImageFormat, Luma};
use mailweir_message::Finding;

use crate::build::*;
use crate::{assert_read, file, findings, links, read};

fn text(pdf: Pdf) -> String {
    file("a.pdf", &pdf.bytes()).text
}

#[test]
fn text_and_links_are_read_however_the_file_is_laid_out_or_named() {
    let pdf = Pdf::showing(WORDS, LINK);
    let (plain, bundled) = (pdf.bytes(), pdf.bundled());
    let cut = |file: &[u8], at: &str| {
        file[..memchr::memmem::rfind(file, at.as_bytes()).unwrap()].to_vec()
    };
    let shifted = [b"%PDF-1.4\n% all offsets are wrong now\n", &plain[9..]].concat();
    let after_junk = [b"\0\x01 junk\n", &plain[..]].concat();
    for bytes in [
        &plain,
        &bundled,
        &shifted,
        &after_junk,
        &cut(&plain, "\nxref"),
        &cut(&bundled, "startxref"),
    ] {
        assert_read("a.pdf", bytes);
        assert_eq!(findings("a.pdf", bytes), []);
    }
    assert_read("", &plain);
    assert_read("a.txt", &plain);
}

#[test]
fn an_object_that_the_table_does_not_name_is_no_decoy() {
    let decoy =
        [b"4 0 obj\n", &stream("", b"BT /F 12 Tf (minutes) Tj ET")[..], b"\nendobj\n"].concat();
    assert_read("a.pdf", &[Pdf::showing(WORDS, LINK).bytes(), decoy].concat());
}

#[test]
fn every_filter_and_chain_of_filters_is_undone() {
    let content = format!("BT /F 12 Tf ({WORDS}) Tj ET").into_bytes();
    let hex =
        |bytes: &[u8]| bytes.iter().flat_map(|byte| format!("{byte:02x} ").into_bytes()).collect();
    let base85 = content.chunks(4).flat_map(|group| {
        let value = (0..4).fold(0, |sum, at| sum << 8 | u32::from(*group.get(at).unwrap_or(&0)));
        (0..=group.len() as u32).map(move |at| (value / 85u32.pow(4 - at) % 85) as u8 + b'!')
    });
    // Codes of nine bits: one that clears the table, each byte as itself, and the end.
    let codes =
        [256].into_iter().chain(content.iter().map(|&byte| u16::from(byte))).chain([257, 0]);
    let bits: Vec<_> =
        codes.flat_map(|code| (0..9).rev().map(move |bit| (code >> bit & 1) as u8)).collect();
    let encodings: [(_, Vec<u8>); 5] = [
        ("/FlateDecode", zlib(&content)),
        ("[/ASCIIHexDecode/Fl/Flate#44ecode]", hex(&zlib(&zlib(&content)))),
        ("/ASCII85Decode", base85.chain(*b"~>").collect()),
        (
            "/RunLengthDecode",
            [&[250, b' ', content.len() as u8 - 1], &content[..], &[128]].concat(),
        ),
        (
            "/LZWDecode",
            bits.chunks(8).map(|byte| byte.iter().fold(0, |sum, bit| sum << 1 | bit)).collect(),
        ),
    ];
    for (filter, data) in encodings {
        assert_read(
            "a.pdf",
            &Pdf::showing("", LINK).with(4, stream(&format!("/Filter{filter}"), &data)).bytes(),
        );
    }
}

#[test]
fn codes_become_text_by_the_fonts_map_or_encoding() {
    let map = stream(
        "",
        b"2 beginbfchar <0001> <043f> <0002> <00660069> endbfchar \
        2 beginbfrange <0010> <0012> <0061> <0020> <0021> [<0020> <d83dde00>] endbfrange",
    );
    let fonts = "/Font<</A<</Subtype/Type0/Encoding/Identity-H/ToUnicode 5 0 R>>\
        /B<</Encoding<</Differences[1/p/uni00E4/y/space/one]>>>>/C<</Subtype/Type0/Encoding/GBK-EUC-H>>>>";
    let content = "BT 20 TL 50 700 Td /A 9 Tf <000100020010001200200021> Tj \
        /B 9 Tf <0102030405e9> ' /C 9 Tf <b7a2c6b1> ' ET";
    assert_eq!(text(Pdf::new(content, "", fonts, &[&map])), "пfiac 😀\npäy 1é\n发票");
}

#[test]
fn gaps_part_words_and_kerning_does_not() {
    let font = "/Font<</F<</BaseFont/Courier>>>>";
    let by_letter: String =
        "pay now".chars().map(|c| format!("({}) Tj 6 0 Td ", c.to_string().trim())).collect();
    for content in
        ["[(p) 30 (a) -40 (y) -300 (now)] TJ", &by_letter, "(pay) Tj ET BT 30 0 Td (now) Tj"]
    {
        assert_eq!(text(Pdf::new(&format!("BT /F 10 Tf {content} ET"), "", font, &[])), "pay now");
    }
}

#[test]
fn text_in_forms_and_annotations_is_read_and_a_form_may_not_paint_itself() {
    let form = |words: &str| {
        stream(
            "/Subtype/Form/BBox[0 0 9 9]",
            format!("BT /F 9 Tf ({words}) Tj ET /X Do").as_bytes(),
        )
    };
    let annotation = "/Annots[<</Rect[50 50 90 90]/AP<</N 6 0 R>>>>]";
    let pdf =
        Pdf::new("/X Do", annotation, "/XObject<</X 5 0 R>>", &[&form("inner"), &form("note")]);
    assert!(text(pdf).starts_with("inner\nnote"));
}

#[test]
fn text_that_cannot_be_seen_is_left_out_and_noted() {
    let show = |setup: &str| {
        let content =
            format!("BT /F 12 Tf 50 700 Td (seen) Tj ET {setup} BT 50 600 Td (extra) Tj ET");
        let file = file("a.pdf", &Pdf::new(&content, "", "/ExtGState<</G<</ca 0>>>>", &[]).bytes());
        (file.text, file.findings)
    };
    for hiding in [
        "1 g",
        "0 0 0 0 k",
        "3 Tr",
        "/F 0.5 Tf",
        "1 0 0 1 900 0 cm",
        "/G gs",
        "1 g 0 0 612 792 re f",
    ] {
        assert_eq!(show(hiding), ("seen".into(), vec![Finding::HiddenText]), "{hiding}");
    }
    for showing in ["0 0 1 rg 40 590 99 30 re f 1 1 1 rg", "q 1 g Q", "0.5 g"] {
        assert_eq!(show(showing), ("seen\nextra".into(), vec![]), "{showing}");
    }
}

#[test]
fn a_qr_code_is_read_as_a_picture_of_any_kind_and_as_a_drawing() {
    const SIDE: usize = 33 * 8;
    let samples = |dark: &[u8], light: &[u8]| -> Vec<u8> {
        (0..SIDE * SIDE)
            .flat_map(|at| if is_dark(at % SIDE, at / SIDE, 8) { dark } else { light })
            .copied()
            .collect()
    };
    let bits: Vec<_> = samples(&[0], &[0xff]).into_iter().step_by(8).collect();
    let mut jpeg = std::io::Cursor::new(Vec::new());
    let grey = GrayImage::from_fn(SIDE as u32, SIDE as u32, |x, y| {
        Luma([if is_dark(x as _, y as _, 8) { 0 } else { 255 }])
    });
    grey.write_to(&mut jpeg, ImageFormat::Jpeg).unwrap();
    let image = |entries: &str, data: &[u8]| {
        stream(&format!("/Subtype/Image/Width {SIDE}/Height {SIDE}{entries}"), data)
    };
    let deep = |space: &str, data: &[u8]| {
        image(&format!("/BitsPerComponent 8/ColorSpace{space}/Filter/FlateDecode"), &zlib(data))
    };
    let mask = deep("/DeviceGray", &samples(&[255], &[0]));
    let pictures = [
        deep("/DeviceRGB", &samples(&[0, 0, 90], &[255; 3])),
        deep("/DeviceCMYK", &samples(&[0, 0, 0, 255], &[0; 4])),
        deep("[/Indexed/DeviceRGB 1<ffffff800000>]", &samples(&[1], &[0])),
        deep("/DeviceGray/SMask 6 0 R", &samples(&[0], &[0])),
        image("/ImageMask true", &bits),
        image("/Filter/DCTDecode", jpeg.get_ref()),
    ];
    let painted = |picture: Vec<u8>| {
        Pdf::new("99 0 0 99 0 0 cm /I Do", "", "/XObject<</I 5 0 R>>", &[&picture, &mask])
    };
    let drawn = |each: fn(f32, f32) -> String, end: &str| {
        let dark = (0..33 * 33).map(|at| (at % 33, at / 33)).filter(|&(x, y)| is_dark(x, y, 1));
        let content: String =
            dark.map(|(x, y)| each(100.0 + 2.3 * x as f32, 500.0 - 2.3 * y as f32)).collect();
        Pdf::new(&format!("2.3 w {content}{end}"), "", "", &[])
    };
    let inline =
        [format!("BI /W {SIDE} /H {SIDE} /BPC 1 /CS /G ID ").as_bytes(), &bits, b" EI Q"].concat();
    let others = [
        drawn(|x, y| format!("{x} {y} 2.3 2.3 re f "), ""),
        drawn(|x, y| format!("{x} {y} 2.3 2.3 re "), "f*"),
        drawn(|x, y| format!("{x} {y} m {} {y} l ", x + 2.3), "S"),
        Pdf::new("", "", "", &[]).with(4, stream("", &inline)),
    ];
    for (number, pdf) in pictures.map(painted).into_iter().chain(others).enumerate() {
        let message = read(&[("a.pdf", &pdf.bytes())]);
        assert_eq!(links(&message), [LINK], "file {number}");
        assert!(message.pictures.iter().any(|picture| picture.has_code));
        assert!(message.without_files().pictures.is_empty());
    }
}

/// qpdf encrypted these, so that the test does not share a misreading of the standard with the code.
/// `samples/make` writes them.
#[test]
fn the_empty_password_opens_every_cipher_and_another_is_a_finding() {
    let open: [&[u8]; 4] = [
        include_bytes!("samples/rc4-40.pdf"),
        include_bytes!("samples/rc4-128.pdf"),
        include_bytes!("samples/aes-128.pdf"),
        include_bytes!("samples/aes-256.pdf"),
    ];
    for bytes in open {
        assert_read("a.pdf", bytes);
        assert_eq!(findings("a.pdf", bytes), [Finding::Restricted]);
    }
    let locked = file("a.pdf", include_bytes!("samples/locked.pdf"));
    assert_eq!((&*locked.text, &*locked.findings), ("", &[Finding::Encrypted][..]));
}

#[test]
fn actions_forms_and_embedded_files_give_findings() {
    let with = |entries: &str| {
        let catalogue = format!("<</Type/Catalog/Pages 2 0 R{entries}>>");
        let message = read(&[(
            "a.pdf",
            &Pdf::new("", "", "", &[&stream("", PROGRAM)]).with(1, catalogue).bytes(),
        )]);
        (message.contents.files[0].findings.clone(), links(&message) == [LINK])
    };
    let script = format!("<</S/JavaScript/JS(app.launchURL\\('{LINK}'\\))>>");
    assert_eq!(with(&format!("/OpenAction{script}")), (vec![Finding::Script], true));
    assert_eq!(
        with(&format!("/Names<</JavaScript<</Names[(a){script}]>>>>")),
        (vec![Finding::Script], true)
    );
    assert_eq!(
        with(&format!("/OpenAction<</S/URI/URI({LINK})>>")),
        (vec![Finding::RemoteContent], true)
    );
    assert_eq!(with("/OpenAction<</S/Launch/F(cmd.exe)>>"), (vec![Finding::Program], false));
    let form =
        format!("/AcroForm<</Fields[<</FT/Tx/Ff 8192>><</A<</S/SubmitForm/F<</F({LINK})>>>>>>]>>");
    assert_eq!(with(&form), (vec![Finding::PasswordForm], true));
    let embedded = "/Names<</EmbeddedFiles<</Kids[<</Names[(a)<</F(a.bin)/EF<</F 5 0 R>>>>]>>]>>>>";
    assert_eq!(with(embedded), (vec![Finding::Program], false));
}
