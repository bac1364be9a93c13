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

use crate::support::{Site, mutated};

const LINK: &str = "https://bait.example/pay";
/// The rows of a code for [`LINK`], with the leftmost module in the lowest bit.
#[rustfmt::skip]
const CODE: [u32; 25] = [
    0x1fd507f, 0x1059641, 0x175975d, 0x1747b5d, 0x1753d5d, 0x105d541, 0x1fd557f, 0x8d00, 0x7ce47d, 0x891d88,
    0x1b4d66a, 0x106d10a, 0x1d72b75, 0xa93119, 0x1b9e6d5, 0x11fd739, 0x5ff341, 0x31c500, 0x1d51a7f, 0x1310941,
    0x5fff5d, 0x1f7915d, 0x163035d, 0x13fd641, 0x1fced7f,
];
/// The same for `bait.com/pay`.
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

fn base64(file: &[u8]) -> String {
    encodify::base64::MIME.encode(file).replace('\r', "")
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
    assert!(postcard::to_stdvec(&with.message.pictures).unwrap().len() < 500);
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
        ["//bait.com/pay"]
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
fn spacers_and_repeats_do_not_use_up_the_count_of_pictures() {
    let square = |side: u32| png(RgbImage::new(side, side));
    let mut files: Vec<_> = (1..=20).chain([50; 20]).map(square).collect();
    files.push(plain_code(ImageFormat::Png));
    files.extend((60..80).map(square));
    let message = read(&files).message;
    assert_eq!((message.pictures.len(), links(&message)), (MAX_PICTURES, vec![LINK]));
}

/// Small files that ask for much memory or time.
fn bombs() -> Vec<Vec<u8>> {
    let patched = |format, marker: &[u8], offset: usize, bytes: &[u8]| {
        let mut file = plain_code(format);
        let at = memchr::memmem::find(&file, marker).unwrap() + offset;
        file[at..at + bytes.len()].copy_from_slice(bytes);
        file
    };
    let mut scans = file(RgbImage::new(1500, 1500), ImageFormat::Jpeg);
    scans.extend(b"\xff\xda".repeat(90));
    // A canvas of 32 by 32, around a frame of 16,383 by 16,383.
    let webp = b"RIFF\x2c\0\0\0WEBPVP8X\x0a\0\0\0\0\0\0\0\x1f\0\0\x1f\0\0VP8 \x0e\0\0\0\x10\0\0\x9d\x01\x2a\xff\x3f\xff\x3f\0\0\0\0";
    vec![
        png(image::GrayImage::new(5000, MAX_PICTURE_PIXELS as u32 / 5000 + 1)),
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

    let over_half =
        |extra| png(image::GrayImage::new(5000, MAX_PICTURE_PIXELS as u32 / 10_000 + extra));
    assert_eq!(flaws(&read(&[over_half(1), over_half(2)])), [None, Some(Flaw::TooLarge)]);
    let mut padded = plain_code(ImageFormat::Gif);
    padded.resize(MAX_PICTURE_BYTES + 1, 0);
    assert_eq!(flaws(&read(&[padded, plain_code(ImageFormat::Png)])), [None]);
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
