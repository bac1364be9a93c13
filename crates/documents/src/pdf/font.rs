//! Turns the codes of a PDF's font into text and widths (ISO 32000, 9.6 to 9.10).
//!
//! The font's own program is not read. So a font with codes of its own making gives text only if it has
//! a `ToUnicode` map, which nearly every program writes.

use encoding_rs::{
    BIG5, EUC_JP, EUC_KR, Encoding, GB18030, MACINTOSH, SHIFT_JIS, UTF_16BE, WINDOWS_1252,
};
use hayro_syntax::object::Object;

use super::file::File;
use super::glyphs;
use super::value::{Lexer, Token, Value};

/// The rest of a longer map is not read.
const MAX_MAP_BYTES: usize = 2 << 20;
/// The rest of the text for one code is dropped.
const MAX_CODE_UNITS: usize = 32;
/// The memory of one range of codes.
const RANGE_BYTES: usize = 96;

/// The encodings behind the predefined maps, by a part of their names.
const PREDEFINED: [(&str, &Encoding); 7] = [
    ("UCS2", UTF_16BE),
    ("UTF16", UTF_16BE),
    ("RKSJ", SHIFT_JIS),
    ("GB", GB18030),
    ("B5", BIG5),
    ("KSC", EUC_KR),
    ("EUC", EUC_JP),
];

/// What each of some ranges of codes stands for. The ranges are sorted before they are searched.
struct Ranges<T>(Vec<(u32, u32, T)>);

impl<T> Ranges<T> {
    /// The code's distance from the start of its range, and the range's value.
    fn find(&self, code: u32) -> Option<(u32, &T)> {
        let after = self.0.partition_point(|&(first, ..)| first <= code);
        let (first, last, value) = &self.0[after.checked_sub(1)?];
        (code <= *last).then(|| (code - first, value))
    }
}

pub(super) struct Font {
    /// The text of each range's first code, in UTF-16. Later codes count up its last unit.
    texts: Ranges<Vec<u16>>,
    /// The characters that the font's encoding puts in place of its base's.
    differences: Ranges<String>,
    encoding: Option<&'static Encoding>,
    /// In units of the font's size.
    widths: Ranges<f32>,
    usual_width: Option<f32>,
    is_composite: bool,
    /// How high its letters are, in units of its size. Only a font that is drawn in the file differs.
    pub height: f32,
}

impl Font {
    pub fn load(file: &File<'_>, dictionary: &Value) -> Self {
        let mut font = Self {
            texts: Ranges(Vec::new()),
            differences: Ranges(Vec::new()),
            encoding: Some(WINDOWS_1252),
            widths: Ranges(Vec::new()),
            usual_width: None,
            is_composite: file.get(dictionary, "Subtype").bytes() == b"Type0",
            height: 1.0,
        };
        let encoding = file.get(dictionary, "Encoding");
        if font.is_composite {
            let name = String::from_utf8_lossy(encoding.bytes());
            font.encoding =
                PREDEFINED.iter().find(|(part, _)| name.contains(part)).map(|pair| pair.1);
            let descendants = file.get(dictionary, "DescendantFonts");
            descendants
                .items()
                .first()
                .and_then(|own| font.read_cid_widths(file, &file.resolve(own)));
        } else {
            font.read_encoding(file, &encoding);
            font.read_widths(file, dictionary);
        }
        if let Some(map) = file.data(&file.get(dictionary, "ToUnicode"), MAX_MAP_BYTES) {
            font.read_map(file, &map);
            file.allowance.release(map);
        }
        font.texts.0.sort_by_key(|range| range.0);
        font.differences.0.sort_by_key(|range| range.0);
        font.widths.0.sort_by_key(|range| range.0);
        font
    }

    fn read_encoding(&mut self, file: &File<'_>, encoding: &Value) -> Option<()> {
        if [encoding, &file.get(encoding, "BaseEncoding")]
            .iter()
            .any(|e| e.bytes() == b"MacRomanEncoding")
        {
            self.encoding = Some(MACINTOSH);
        }
        let mut code = 0u32;
        for item in file.get(encoding, "Differences").items() {
            file.allowance.spend(RANGE_BYTES).and(file.allowance.hold(RANGE_BYTES))?;
            if let Some(number) = item.size() {
                code = number as u32;
                continue;
            }
            self.differences.0.extend(glyphs::text_of(item.bytes()).map(|text| (code, code, text)));
            code = code.wrapping_add(1);
        }
        Some(())
    }

    fn read_widths(&mut self, file: &File<'_>, dictionary: &Value) -> Option<()> {
        if file.get(dictionary, "BaseFont").bytes().starts_with(b"Courier") {
            self.usual_width = Some(0.6);
        }
        let [scale] = file.numbers(dictionary, "FontMatrix").unwrap_or([0.001]);
        let first = file.get(dictionary, "FirstChar").size()?.min(255) as u32;
        let widths = file.get(dictionary, "Widths");
        file.allowance.hold(12 * 256)?;
        for (code, width) in (first..256).zip(widths.items()) {
            self.widths.0.push((code, code, file.resolve(width).number()? as f32 * scale));
        }
        if file.get(dictionary, "Subtype").bytes() == b"Type3" {
            self.height = self.widths.0.iter().fold(0.0, |most, range| range.2.abs().max(most));
        }
        Some(())
    }

    /// The list has `first [width ...]` and `first last width`.
    fn read_cid_widths(&mut self, file: &File<'_>, dictionary: &Value) -> Option<()> {
        self.usual_width =
            Some(file.get(dictionary, "DW").number().unwrap_or(1000.0) as f32 / 1000.0);
        let list = file.get(dictionary, "W");
        let mut items = list.items().iter().map(|item| file.resolve(item));
        let mut add = |first: u32, last: u32, width: &Value| {
            file.allowance.spend(8).and(file.allowance.hold(24))?;
            self.widths.0.push((first, last, width.number()? as f32 / 1000.0));
            Some(())
        };
        loop {
            let first = items.next()?.size()? as u32;
            match items.next()? {
                Value::Array(widths) => {
                    (first..=0xffff)
                        .zip(&*widths)
                        .try_for_each(|(code, width)| add(code, code, width))?;
                }
                last => add(first, last.size()? as u32, &items.next()?)?,
            }
        }
    }

    /// A map has `code text` after `beginbfchar`. After `beginbfrange` it has `first last text` and
    /// `first last [text ...]`.
    fn read_map(&mut self, file: &File<'_>, map: &[u8]) -> Option<()> {
        let mut add = |first: u32, last: u32, text: &[u8]| {
            file.allowance.spend(16).and(file.allowance.hold(RANGE_BYTES))?;
            let units = text.chunks(2).take(MAX_CODE_UNITS).map(|unit| code_of(unit) as u16);
            self.texts.0.push((first, last, units.collect()));
            Some(())
        };
        let (mut wanted, mut codes) = (0, Vec::new());
        for token in Lexer::new(map, 0, file.allowance) {
            match token {
                Token::Word(b"beginbfchar") => wanted = 1,
                Token::Word(b"beginbfrange") => wanted = 2,
                Token::Word(_) => wanted = 0,
                Token::Object(Object::String(code)) if codes.len() < wanted => {
                    codes.push(code_of(&code));
                    continue;
                }
                Token::Object(Object::String(text)) if wanted > 0 => {
                    add(codes[0], codes[wanted - 1], &text)?
                }
                Token::Object(Object::Array(texts)) if codes.len() == 2 => {
                    for (code, text) in (codes[0]..=codes[1]).zip(texts.iter::<Object<'_>>()) {
                        add(code, code, &text.into_string()?)?;
                    }
                }
                Token::Object(_) => {}
            }
            codes.clear();
        }
        Some(())
    }

    /// Whether the file says how wide the glyphs are. For the standard fonts it need not.
    pub fn knows_widths(&self) -> bool {
        self.usual_width.is_some() || !self.widths.0.is_empty()
    }

    /// Calls `show` with the text and the width of each glyph of a string.
    pub fn decode(&self, string: &[u8], mut show: impl FnMut(&str, f32)) {
        let mut text = String::new();
        if self.is_composite
            && let Some(encoding) = self.encoding
        {
            for c in encoding.decode_without_bom_handling(string).0.chars() {
                show(c.encode_utf8(&mut [0; 4]), if c.is_ascii() { 0.5 } else { 1.0 });
            }
            return;
        }
        for bytes in string.chunks(1 + usize::from(self.is_composite)) {
            let code = code_of(bytes);
            text.clear();
            if let Some((distance, units)) = self.texts.find(code) {
                let last = units.last().map(|unit| unit.wrapping_add(distance as u16));
                let units = units[..units.len().saturating_sub(1)].iter().copied().chain(last);
                text.extend(char::decode_utf16(units).flatten());
            } else if let Some((_, own)) = self.differences.find(code) {
                text.push_str(own);
            } else if let Some(encoding) = self.encoding {
                text.push_str(&encoding.decode_without_bom_handling(bytes).0);
            }
            let width = self.widths.find(code).map(|(_, &width)| width).or(self.usual_width);
            show(&text, width.unwrap_or_else(|| glyphs::usual_width(&text)));
        }
    }
}

fn code_of(bytes: &[u8]) -> u32 {
    bytes.iter().fold(0, |sum, &byte| sum << 8 | u32::from(byte))
}
