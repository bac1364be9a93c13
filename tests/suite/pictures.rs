//! Pictures inside mail: their visual words, their QR codes, and the limits on reading them.

use std::io::Cursor;

use fastrand::Rng;
use image::{DynamicImage, ImageFormat, Rgb, RgbImage, Rgba, RgbaImage};
use mailweir::internals::evaluate::{Filter, Sample, key};
use mailweir::internals::features::{Envelope, Field, ParsedMessage, Settings};
use mailweir::internals::message::limits::*;
use mailweir::internals::message::{Flaw, Message};
use mailweir::internals::model::Class;
use mailweir::internals::store::PackedMessage;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::attachments::build::{CODE, LINK, base64};
use crate::support::{Site, mutated};

/// The rows of a code for `bait.com/pay`, like those of [`CODE`].
#[rustfmt::skip]
const BARE_CODE: [u32; 21] = [
    0x1fd37f, 0x104941, 0x17575d, 0x17445d, 0x17575d, 0x105c41, 0x1fd57f, 0x1c00, 0x1d37f9, 0x431bc, 0x1c67cb,
    0x148a95, 0x1a25ed, 0x91700, 0x7557f, 0x16ff41, 0x8a95d, 0x4055d, 0x1f725d, 0x1d5c41, 0x757f,
];
const ON_WHITE: [[u8; 4]; 2] = [[0, 0, 0, 255], [255; 4]];
const FORMATS: [ImageFormat; 5] =
    [ImageFormat::Png, ImageFormat::Jpeg, ImageFormat::Gif, ImageFormat::WebP, ImageFormat::Bmp];

fn code(rows: &[u32], module: f32, degrees: f32, [ink, ground]: [[u8; 4]; 2]) -> RgbaImage {
    let (half, (sin, cos)) = ((20.0 * module) as u32, degrees.to_radians().sin_cos());
    RgbaImage::from_fn(2 * half, 2 * half, |x, y| {
        let [x, y] = [x, y].map(|at| (at as f32 + 0.5 - half as f32) / module);
        let [column, row] =
            [x * cos + y * sin, y * cos - x * sin].map(|at| (at + 12.0).floor() as i32 as u32);
        let is_set = rows.get(row as usize).is_some_and(|row| row.unbounded_shr(column) & 1 == 1);
        Rgba(if is_set { ink } else { ground })
    })
}

fn file(picture: impl Into<DynamicImage>, format: ImageFormat) -> Vec<u8> {
    let mut file = Cursor::new(Vec::new());
    picture.into().write_to(&mut file, format).unwrap();
    file.into_inner()
}

fn png(picture: impl Into<DynamicImage>) -> Vec<u8> {
    file(picture, ImageFormat::Png)
}

pub fn plain_code(format: ImageFormat) -> Vec<u8> {
    file(code(&CODE, 3.0, 0.0, ON_WHITE), format)
}

pub fn mail(files: &[Vec<u8>]) -> String {
    let part = |file: &Vec<u8>| {
        format!(
            "--b\nContent-Type: application/octet-stream\nContent-Transfer-Encoding: base64\n\n{}\n",
            base64(file)
        )
    };
    let parts: String = files.iter().map(part).collect();
    format!("Subject: x\nContent-Type: multipart/mixed; boundary=b\n\n--b\n\nhello\n{parts}--b--\n")
}

fn read(files: &[Vec<u8>]) -> ParsedMessage {
    Settings::default().read(mail(files).as_bytes(), &Envelope::default())
}

fn links(message: &Message) -> Vec<&str> {
    message.links.iter().map(|(link, _)| link).collect()
}

fn flaws(parsed: &ParsedMessage) -> Vec<Option<Flaw>> {
    parsed.message.pictures.iter().map(|picture| picture.flaw).collect()
}

/// Smooth shades, like a photograph's, or hard strokes on a plain ground, like print.
fn invented(class: Class, rng: &mut Rng) -> Vec<u8> {
    let (ground, ink) = ([(); 3].map(|()| rng.u8(160..220)), [(); 3].map(|()| rng.u8(..90)));
    png(RgbImage::from_fn(100, 80, |x, y| match class {
        Class::Ham => Rgb(ink.map(|value| value + ((x + y) / 2) as u8 + rng.u8(..9))),
        Class::Spam => Rgb(if y % 12 < 7 && rng.u8(..) < 70 { ink } else { ground }),
    }))
}

#[test]
fn pictures_alone_tell_spam_from_ham_and_explain_the_score() {
    let mut rng = Rng::with_seed(1);
    let mut draw = |class| (read(&[invented(class, &mut rng)]), class);
    let taught = Class::BOTH.repeat(30).into_iter().map(&mut draw);
    let samples: Vec<_> =
        taught.map(|(parsed, class)| Sample::new(String::new(), &parsed, class)).collect();
    let filter = Filter::trained(&Default::default(), samples.iter()).unwrap();
    for (parsed, class) in Class::BOTH.repeat(10).into_iter().map(draw) {
        let explanation = filter.model().explain(&parsed, None);
        assert_eq!(explanation.score.class(), class);
        let strongest =
            explanation.reasons.iter().max_by(|a, b| a.points.abs().total_cmp(&b.points.abs()));
        assert_eq!(strongest.unwrap().place, "pictures");
    }
}

#[test]
fn a_lesson_keeps_little_of_a_picture_and_all_of_its_tokens() {
    let (with, without) =
        (read(&[invented(Class::Ham, &mut Rng::with_seed(1))]), read(&[b"%PDF-1.7".into()]));
    let has_words = |parsed: &ParsedMessage| {
        !parsed.tokens(key()).get(Field::Pictures as usize).tokens.is_empty()
    };
    assert!(has_words(&with) && !has_words(&without) && without.message.pictures.is_empty());
    assert!(postcard::to_vec(&with.message.pictures).unwrap().len() < 500);
    assert_eq!(
        PackedMessage::new(&with).unwrap().unpack().unwrap().tokens(key()),
        with.tokens(key())
    );
}

#[test]
fn a_message_is_known_by_its_pictures_whatever_its_line_ends() {
    let mut rng = Rng::with_seed(1);
    let [one, other] = [(); 2].map(|()| {
        mail(&[invented(Class::Spam, &mut rng)]).replace("\n--b--", "\n-- \nA list's footer\n--b--")
    });
    let [one, crlf, other] =
        [&one, &one.replace('\n', "\r\n"), &other].map(|mail| Message::read(mail.as_bytes()));
    assert!(
        one.pictures == crlf.pictures
            && one.digest() == crlf.digest()
            && one.digest() != other.digest()
    );
}

#[test]
fn a_code_is_read_in_every_format_size_turn_and_colour() {
    let mut files = FORMATS.map(plain_code).to_vec();
    files.extend([1.0, 2.0, 2.6, 17.0].map(|module| png(code(&CODE, module, 0.0, ON_WHITE))));
    files.extend(
        (0..360).step_by(15).map(|degrees| png(code(&CODE, 5.0, degrees as f32, ON_WHITE))),
    );
    let (orange, navy) = ([255, 165, 0, 255], [0, 0, 128, 255]);
    for colours in
        [[orange, [255; 4]], [[255; 4], navy], [navy, [90, 90, 90, 255]], [[0, 0, 0, 255], [0; 4]]]
    {
        files.push(png(code(&CODE, 4.0, 0.0, colours)));
    }
    let whole = DynamicImage::from(code(&CODE, 4.0, 0.0, ON_WHITE));
    files.extend([whole.fliph(), whole.crop_imm(32, 32, 100, 100)].map(png));
    files.extend([png(whole.to_luma8()), png(whole.to_luma_alpha8()), png(whole.to_rgb16())]);
    for (number, file) in files.into_iter().enumerate() {
        assert_eq!(links(&read(&[file]).message), [LINK], "picture {number}");
    }
    assert_eq!(
        links(&read(&[png(code(&BARE_CODE, 3.0, 0.0, ON_WHITE))]).message),
        ["http://bait.com/pay"]
    );
}

#[test]
fn a_codes_link_gives_the_tokens_of_a_written_one_even_after_many_others() {
    let tokens =
        |parsed: ParsedMessage| parsed.tokens(key()).get(Field::Links as usize).tokens.to_vec();
    let written =
        Settings::default().read(format!("Subject: x\n\n{LINK}").as_bytes(), &Envelope::default());
    assert_eq!(tokens(read(&[plain_code(ImageFormat::Png)])), tokens(written));

    let (padding, data) =
        ("<a href=http://a.test>a</a>".repeat(MAX_ITEMS), base64(&plain_code(ImageFormat::Gif)));
    let page =
        format!("Content-Type: text/html\n\n{padding}<img src='data:image/gif;base64,{data}'>");
    assert_eq!(links(&Message::read(page.as_bytes())).last(), Some(&LINK));
}

#[test]
fn no_number_or_size_of_decoys_keeps_a_code_unread() {
    let blank = |side: u32| png(image::GrayImage::new(side, side));
    let real = plain_code(ImageFormat::Png);
    let junk = |length: usize| [&real[..20], &vec![7; length]].concat();
    let decoys = [
        (1..=20).chain([50; 20]).chain(130..400).map(blank).collect(),
        (3000..3006).map(blank).collect(),
        vec![junk(7 << 20)],
        (1..20).map(junk).collect::<Vec<_>>(),
    ];
    for (number, decoys) in decoys.into_iter().enumerate() {
        let message = read(&[decoys, vec![real.clone()]].concat()).message;
        assert_eq!(links(&message), [LINK], "decoys {number}");
        assert!(message.pictures.len() <= MAX_PICTURES);
        assert!(message.pictures.iter().any(|picture| picture.has_code));
    }
}

#[test]
fn a_file_that_opens_like_an_earlier_one_is_no_repeat() {
    let mut tall = RgbaImage::from_pixel(120, 400, Rgba([255; 4]));
    let blank = file(tall.clone(), ImageFormat::Bmp);
    image::imageops::overlay(&mut tall, &code(&CODE, 3.0, 0.0, ON_WHITE), 0, 0);
    assert_eq!(links(&read(&[blank, file(tall, ImageFormat::Bmp)]).message), [LINK]);
}

#[test]
fn a_code_is_read_below_many_other_corner_marks() {
    let mut sheet = RgbaImage::from_fn(400, 300, |x, y| {
        let ring = (x % 20).abs_diff(3).max((y % 23).abs_diff(3));
        Rgba(ON_WHITE[usize::from(ring == 2 || ring > 3 || y > 80)])
    });
    image::imageops::overlay(&mut sheet, &code(&CODE, 4.0, 0.0, ON_WHITE), 50, 120);
    assert_eq!(links(&read(&[png(sheet)]).message), [LINK]);
}

/// A white JPEG of any size with the code in it, each of whose modules is one block. It is written by hand,
/// since an encoder takes long over so many pixels. A block has only its mean, in one of three codes.
fn photograph([width, height]: [u16; 2]) -> Vec<u8> {
    let segment =
        |marker: u8, data: &[u8]| [&[0xff, marker, 0, data.len() as u8 + 2], data].concat();
    let table = |class: u8, symbols: &[u8]| {
        [&[class, 0, symbols.len() as u8], &[0; 14][..], symbols].concat()
    };
    let ([w0, w1], [h0, h1]) = (width.to_be_bytes(), height.to_be_bytes());
    let mut file = [
        vec![0xff, 0xd8],
        segment(0xdb, &[&[0], &[255; 64][..]].concat()),
        segment(0xc0, &[8, h0, h1, w0, w1, 3, 1, 0x11, 0, 2, 0x11, 0, 3, 0x11, 0]),
        segment(0xc4, &[table(0, &[0, 3]), table(0x10, &[0])].concat()),
        segment(0xda, &[3, 1, 0, 2, 0, 3, 0, 0, 63, 0]),
    ]
    .concat();
    let (columns, mut was_dark, mut bits, mut count) = (usize::from(width / 8), true, 0u32, 0);
    for block in 0..columns * usize::from(height / 8) + 1 {
        let is_dark = crate::attachments::build::is_dark(block % columns, block / columns, 4);
        // Dark is middle grey less a little, and light is four steps above that.
        let (code, length) = match (was_dark, is_dark) {
            (true, false) => (0b01100, 5),
            (false, true) => (0b01011, 5),
            _ => (0, 2),
        };
        (was_dark, bits, count) = (is_dark, (bits << length | code) << 10, count + length + 10);
        while count >= 8 {
            count -= 8;
            file.push((bits >> count) as u8);
        }
    }
    [file, vec![0xff, 0xd9]].concat()
}

#[test]
fn a_phones_photograph_is_looked_at_whole_and_a_larger_picture_smaller() {
    let mut large = image::GrayImage::from_pixel(8400, 7600, image::Luma([255]));
    let small = DynamicImage::from(code(&CODE, 8.0, 0.0, ON_WHITE));
    image::imageops::overlay(&mut large, &small.to_luma8(), 8000, 7200);
    let mut wide = file(small, ImageFormat::Gif);
    wide[6..10].copy_from_slice(&[0x70, 0x17, 0xa0, 0x0f]);
    let files = [[4032, 3024], [8064, 6048], [12000, 9000]].map(photograph);
    for (number, file) in files.into_iter().chain([png(large), wide]).enumerate() {
        let parsed = read(&[file]);
        assert_eq!(
            (flaws(&parsed), links(&parsed.message)),
            (vec![None], vec![LINK]),
            "picture {number}"
        );
        assert!(parsed.message.pictures[0].words().count() > 0);
    }
}

/// Small files that ask for much memory or time.
fn bombs() -> Vec<Vec<u8>> {
    let patched = |format, marker: &[u8], offset: usize, bytes: &[u8]| {
        let mut file = plain_code(format);
        let at = memchr::memmem::find(&file, marker).unwrap() + offset;
        file[at..at + bytes.len()].copy_from_slice(bytes);
        file
    };
    let mut scans = photograph([4000, 4000]);
    scans.extend(b"\xff\xda\0\x08\x01\x01\0\0\x3f\0".repeat(90));
    let mut wide = plain_code(ImageFormat::Png);
    wide[16..24].copy_from_slice(&[0, 0, 0x40, 0, 0, 0, 0x40, 0]);
    let mut checksum = flate2::Crc::new();
    checksum.update(&wide[12..29]);
    wide[29..33].copy_from_slice(&checksum.sum().to_be_bytes());
    // A canvas of 32 by 32, around a frame of 16,383 by 16,383.
    let webp = b"RIFF\x2c\0\0\0WEBPVP8X\x0a\0\0\0\0\0\0\0\x1f\0\0\x1f\0\0VP8 \x0e\0\0\0\x10\0\0\x9d\x01\x2a\xff\x3f\xff\x3f\0\0\0\0";
    vec![
        wide,
        patched(ImageFormat::Jpeg, b"\xff\xc0", 5, &[0xf0; 4]),
        patched(ImageFormat::Gif, b"GIF", 6, &[0xff; 4]),
        patched(ImageFormat::Bmp, b"BM", 18, &[0, 0x40, 0, 0, 0, 0x40, 0, 0]),
        scans,
        webp.into(),
    ]
}

#[test]
fn a_picture_past_the_limit_is_not_decoded_and_later_ones_are() {
    let files = [bombs(), vec![plain_code(ImageFormat::Png)]].concat();
    let parsed = read(&files);
    assert_eq!(flaws(&parsed), [&[Some(Flaw::TooLarge); 6][..], &[None]].concat());
    assert_eq!(links(&parsed.message), [LINK]);

    let over_half = |extra: u16| photograph([8000, 8000 + extra]);
    assert_eq!(flaws(&read(&[over_half(0), over_half(8)])), [None, Some(Flaw::TooLarge)]);
}

#[test]
fn what_comes_before_the_damage_in_a_file_is_read() {
    let mut rng = Rng::with_seed(1);
    let mut tall = RgbaImage::from_fn(120, 2000, |_, _| Rgba([rng.u8(..), 0, 0, 255]));
    image::imageops::overlay(&mut tall, &code(&CODE, 3.0, 0.0, ON_WHITE), 0, 0);
    let whole = png(tall);
    let parsed = read(&[whole[..whole.len() * 3 / 4].into(), whole[..20].into()]);
    assert_eq!(
        (flaws(&parsed), links(&parsed.message)),
        (vec![Some(Flaw::Damaged); 2], vec![LINK])
    );
}

/// An animation whose frame is taller than its transparency, on which image-webp 0.2.5 panics.
fn upsetting() -> Vec<u8> {
    let file = "UklGRn4AAABXRUJQVlA4WAoAAAASAAAAHwAAHwAAQU5JTQYAAAAAAAAAAABBTk1GUgAAAAAAAAAAAB8AAB8AAAAAAAJB\
        TFBICgAAAAEHUMCICERE/wNWUDggKAAAALACAJ0BKiAAMAAuTTabTaEkJCQEAExLSAASF5ZxIAD+/MvF/5JQAAA=";
    encodify::base64::MIME.decode(file).unwrap()
}

#[test]
fn a_decoders_panic_costs_only_its_picture() {
    let parsed = read(&[upsetting(), plain_code(ImageFormat::Png)]);
    assert_eq!(
        (flaws(&parsed), links(&parsed.message)),
        (vec![Some(Flaw::Damaged), None], vec![LINK])
    );
}

#[test]
fn the_daemon_answers_bombs_panics_and_a_sheet_of_corner_marks() {
    let marks = image::GrayImage::from_fn(2000, 2000, |x, y| {
        let ring = (x % 8).abs_diff(3).max((y % 8).abs_diff(3));
        image::Luma([if ring == 2 || ring == 4 { 255 } else { 0 }])
    });
    let site = Site::trained();
    let daemon = site.start(&[]);
    for files in [bombs(), vec![upsetting()], vec![png(marks)]] {
        let message = mail(&files);
        let served = daemon.check(&message, &[])["score"].as_f64().unwrap();
        assert!((served - site.score(&message, &[])).abs() < 1e-3);
    }
    daemon.stop();
}

fn damaged_files() -> impl Strategy<Value = Vec<u8>> {
    // Most of what can go wrong is in a file's first bytes.
    let starts = FORMATS.map(|format| {
        let whole = plain_code(format);
        let at = whole.len().min(200);
        mutated(whole[..at].into(), 3)
            .prop_map(move |start| [&start, &whole[at..]].concat())
            .boxed()
    });
    prop::strategy::Union::new(
        starts.into_iter().chain(FORMATS.map(|format| mutated(plain_code(format), 5).boxed())),
    )
}

proptest! {
    #![proptest_config(Config { cases: 400, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_damaged_file_reads_alike_each_time_and_costs_the_message_nothing(file in damaged_files()) {
        let files = [file];
        let parsed = read(&files);
        prop_assert_eq!(&parsed.message.text, "hello");
        prop_assert_eq!(parsed.named_tokens(key()).0, read(&files).tokens(key()));
    }
}
