//! Colours, as CSS and HTML's old attributes write them.

use cssparser::color::{parse_hash_color, parse_named_color};
use cssparser::{Parser, Token, match_ignore_ascii_case};

use super::{Parsed, invalid, rest};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Colour {
    /// Red, green, blue and opacity.
    Plain([u8; 4]),
    /// That of the element's text.
    Current,
    /// That of the `body` element's text, which a table takes in a page with quirks.
    Body,
    /// A picture, a gradient, or a colour that we cannot work out. Text in it, or on it, counts as seen.
    Varied,
}

impl Colour {
    pub const BLACK: Self = Self::opaque(0, 0, 0);
    pub const WHITE: Self = Self::opaque(255, 255, 255);
    pub const LINK: Self = Self::opaque(0, 0, 238);
    pub const BUTTON: Self = Self::opaque(239, 239, 239);
    pub const TRANSPARENT: Self = Self::Plain([0; 4]);

    pub const fn opaque(red: u8, green: u8, blue: u8) -> Self {
        Self::Plain([red, green, blue, 255])
    }

    /// With quirks, the `#` may be left out.
    pub(super) fn parse(input: &mut Parser<'_>, is_quirky: bool) -> Parsed<Self> {
        input.skip_whitespace();
        let start = input.position();
        let colour = match input.next()?.clone() {
            Token::Hash(digits) | Token::IDHash(digits) => Self::from_hex(&digits),
            Token::Function(name) => return Self::from_function(&name, start, input),
            Token::Ident(name) if let Some(colour) = Self::named(&name) => Some(colour),
            Token::Ident(digits) if is_quirky && matches!(digits.len(), 3 | 6) => {
                Self::from_hex(&digits)
            }
            Token::Number { .. } | Token::Dimension { .. } if is_quirky => {
                Self::from_hex(&format!("{:0>6}", input.slice_from(start)))
            }
            _ => None,
        };
        colour.map_or_else(invalid, Ok)
    }

    fn from_hex(digits: &str) -> Option<Self> {
        let (red, green, blue, opacity) = parse_hash_color(digits.as_bytes()).ok()?;
        Some(Self::Plain([red, green, blue, (opacity * 255.0).round() as u8]))
    }

    fn named(name: &str) -> Option<Self> {
        if let Ok((red, green, blue)) = parse_named_color(name) {
            return Some(Self::opaque(red, green, blue));
        }
        Some(match_ignore_ascii_case! { name,
            "transparent" => Self::TRANSPARENT,
            "currentcolor" => Self::Current,
            "canvas" | "field" | "window" | "background" | "menu" | "appworkspace" | "scrollbar"
            | "infobackground" | "activecaption" | "inactivecaption" | "highlighttext" => Self::WHITE,
            "canvastext" | "fieldtext" | "windowtext" | "buttontext" | "menutext" | "infotext"
            | "captiontext" | "marktext" | "buttonborder" => Self::BLACK,
            "buttonface" | "threedface" | "buttonhighlight" | "buttonshadow" => Self::BUTTON,
            "linktext" | "visitedtext" | "activetext" | "-webkit-link" => Self::LINK,
            "graytext" | "highlight" | "mark" => Self::Varied,
            _ => return None,
        })
    }

    fn from_function(
        name: &str,
        start: cssparser::SourcePosition,
        input: &mut Parser<'_>,
    ) -> Parsed<Self> {
        match_ignore_ascii_case! { name,
            "light-dark" => input.parse_nested_block(|input| {
                let light = Self::parse(input, false);
                rest(input);
                light
            }),
            "color" => input.parse_nested_block(|input| {
                // The wide colour spaces agree with sRGB on white, black and grey, and nearly on the rest.
                input.expect_ident()?;
                let mut channels = [255; 4];
                for channel in &mut channels {
                    _ = input.try_parse(|input| input.expect_delim('/'));
                    if let Ok(share) = input.try_parse(super::length::parse_number) {
                        *channel = (share * 255.0).round() as u8;
                    }
                }
                Ok(Self::Plain(channels))
            }),
            "color-mix" => Ok(Self::common_to_all(input)?),
            "rgb" | "rgba" | "hsl" | "hsla" | "hwb" | "lab" | "lch" | "oklab" | "oklch" => {
                let inside = input.parse_nested_block(|input| Ok(rest(input)))?;
                match csscolorparser::parse(input.slice_from(start)) {
                    Ok(colour) => Ok(Self::Plain(colour.to_rgba8())),
                    Err(_) if inside.contains(['(', '*']) => Ok(Self::Varied),
                    Err(_) => invalid(),
                }
            },
            _ => invalid(),
        }
    }

    /// The colour of a gradient or a mixture whose arguments come next. It is plain only if they all agree.
    pub(super) fn common_to_all(input: &mut Parser<'_>) -> Parsed<Self> {
        input.parse_nested_block(|input| {
            let mut common = None;
            while !input.is_exhausted() {
                match input.try_parse(|input| Self::parse(input, false)) {
                    Ok(colour) if *common.get_or_insert(colour) == colour => {}
                    Ok(_) => common = Some(Self::Varied),
                    Err(_) => _ = input.next(),
                }
            }
            Ok(common.unwrap_or(Self::Varied))
        })
    }

    /// The value of an attribute such as `bgcolor`, of which nearly anything is a colour (HTML, 2.3.6).
    pub fn from_attribute(value: &str) -> Option<Self> {
        let value = value.trim_ascii();
        if value.is_empty() || value.eq_ignore_ascii_case("transparent") {
            return None;
        }
        if let Ok((red, green, blue)) = parse_named_color(value) {
            return Some(Self::opaque(red, green, blue));
        }
        let digits = value.strip_prefix('#');
        if let Some(colour) = digits.filter(|d| matches!(d.len(), 3 | 6)).and_then(Self::from_hex) {
            return Some(colour);
        }
        let digit = |unit: u16| char::from_u32(unit.into()).and_then(|c| c.to_digit(16));
        let units = digits.unwrap_or(value).encode_utf16().take(128);
        let mut digits: Vec<u8> = units.map(|unit| digit(unit).unwrap_or(0) as u8).collect();
        let length = digits.len().div_ceil(3).max(1);
        digits.resize(3 * length, 0);
        let mut parts: [&[u8]; 3] =
            std::array::from_fn(|part| &digits[part * length..][length.saturating_sub(8)..length]);
        while parts[0].len() > 2 && parts.iter().all(|part| part[0] == 0) {
            parts = parts.map(|part| &part[1..]);
        }
        let [red, green, blue] =
            parts.map(|part| part.iter().take(2).fold(0, |sum, digit| sum << 4 | digit));
        Some(Self::opaque(red, green, blue))
    }

    /// What a background picture at this address shows. Only one inside the message is there to be seen.
    pub fn of_picture(address: &str) -> Self {
        let scheme = address.trim_ascii_start().split_once(':').unwrap_or_default().0;
        let is_inside = scheme.eq_ignore_ascii_case("data") || scheme.eq_ignore_ascii_case("cid");
        if is_inside { Self::Varied } else { Self::TRANSPARENT }
    }

    /// This colour painted over an opaque one, with its own opacity times `opacity`.
    pub fn over(self, ground: Self, opacity: f32) -> Self {
        match (self, ground) {
            (Self::Plain([.., 0]), _) => ground,
            (Self::Plain([.., 255]), _) if opacity == 1.0 => self,
            (Self::Plain(top), Self::Plain(below)) => {
                let share = opacity * f32::from(top[3]) / 255.0;
                let [red, green, blue] = std::array::from_fn(|channel| {
                    let below = f32::from(below[channel]);
                    (below + share * (f32::from(top[channel]) - below)).round() as u8
                });
                Self::opaque(red, green, blue)
            }
            _ => Self::Varied,
        }
    }
}
