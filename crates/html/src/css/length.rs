//! Lengths in any unit, and sums of them (CSS Values 4).

use cssparser::{Parser, Token, match_ignore_ascii_case};

use super::{Parsed, invalid};

/// The width and height of the window that a page is judged in, in pixels.
pub(crate) const SCREEN: [f32; 2] = [1024.0, 768.0];

/// A sum of pixels, of font sizes, of the root's font sizes, and of a share of some other length.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Length([f32; 4]);

impl Length {
    /// The font size of a page that sets none.
    pub const MEDIUM: f32 = 16.0;

    pub const fn pixels(pixels: f32) -> Self {
        Self([pixels, 0.0, 0.0, 0.0])
    }

    pub const fn ems(ems: f32) -> Self {
        Self([0.0, ems, 0.0, 0.0])
    }

    /// In pixels, given the font's size, the root's, and what a percentage is of.
    #[inline]
    pub fn resolve(self, font: f32, root_font: f32, whole: f32) -> f32 {
        let [pixels, ems, root_ems, share] = self.0;
        pixels + ems * font + root_ems * root_font + share * whole
    }

    /// In pixels, where nothing is known of its surroundings.
    pub(super) fn nominal(self, whole: f32) -> f32 {
        self.resolve(Self::MEDIUM, Self::MEDIUM, whole)
    }

    fn times(self, factor: f32) -> Self {
        Self(self.0.map(|part| part * factor))
    }

    fn of_unit(unit: &str) -> Option<Self> {
        let [width, height] = SCREEN.map(|side| Self::pixels(side / 100.0));
        Some(match_ignore_ascii_case! { unit,
            "px" => Self::pixels(1.0),
            "pt" => Self::pixels(96.0 / 72.0),
            "pc" => Self::pixels(16.0),
            "in" => Self::pixels(96.0),
            "cm" => Self::pixels(96.0 / 2.54),
            "mm" => Self::pixels(96.0 / 25.4),
            "q" => Self::pixels(96.0 / 101.6),
            "em" | "ic" => Self::ems(1.0),
            "ex" | "ch" => Self::ems(0.5),
            "cap" => Self::ems(0.7),
            "lh" => Self::ems(1.2),
            "rem" | "ric" => Self([0.0, 0.0, 1.0, 0.0]),
            "rex" | "rch" => Self([0.0, 0.0, 0.5, 0.0]),
            "rcap" => Self([0.0, 0.0, 0.7, 0.0]),
            "rlh" => Self([0.0, 0.0, 1.2, 0.0]),
            "vw" | "vi" | "vmax" | "svw" | "lvw" | "dvw" | "svi" | "lvi" | "dvi" | "svmax"
            | "lvmax" | "dvmax" | "cqw" | "cqi" | "cqmax" => width,
            "vh" | "vb" | "vmin" | "svh" | "lvh" | "dvh" | "svb" | "lvb" | "dvb" | "svmin"
            | "lvmin" | "dvmin" | "cqh" | "cqb" | "cqmin" => height,
            _ => return None,
        })
    }

    /// A length or a percentage. With quirks, a bare number is in pixels.
    pub(super) fn parse(input: &mut Parser<'_>, is_quirky: bool) -> Parsed<Self> {
        match Amount::parse(input)? {
            Amount::Length(length) => Ok(length),
            Amount::Number(number) if number == 0.0 || is_quirky => Ok(Self::pixels(number)),
            Amount::Number(_) => invalid(),
        }
    }

    /// The same, where a negative one is an error.
    pub(super) fn parse_size(input: &mut Parser<'_>, is_quirky: bool) -> Parsed<Self> {
        let start = input.position();
        let length = Self::parse(input, is_quirky)?;
        // A sum that comes out negative is no error, and counts as zero.
        let is_negative = length.nominal(1.0) < 0.0 && !input.slice_from(start).contains('(');
        if is_negative { invalid() } else { Ok(length) }
    }
}

/// A number, or a percentage as a share of 1.
pub(super) fn parse_number(input: &mut Parser<'_>) -> Parsed<f32> {
    match Amount::parse(input)? {
        Amount::Number(number) | Amount::Length(Length([0.0, 0.0, 0.0, number])) => Ok(number),
        Amount::Length(_) => invalid(),
    }
}

#[derive(Clone, Copy)]
pub(super) enum Amount {
    Number(f32),
    Length(Length),
}

impl Amount {
    pub fn parse(input: &mut Parser<'_>) -> Parsed<Self> {
        let name = match *input.next()? {
            Token::Number { value, .. } => return Ok(Self::Number(value)),
            Token::Percentage { unit_value, .. } => {
                return Ok(Self::Length(Length([0.0, 0.0, 0.0, unit_value])));
            }
            Token::Dimension { value, ref unit, .. } => {
                let length = Length::of_unit(unit).map(|unit| Self::Length(unit.times(value)));
                return length.map_or_else(invalid, Ok);
            }
            Token::Function(ref name) => name.clone(),
            _ => return invalid(),
        };
        let mut terms = input.parse_nested_block(|input| input.parse_comma_separated(Self::sum))?;
        terms.sort_by(|one, other| one.nominal().total_cmp(&other.nominal()));
        match_ignore_ascii_case! { &name,
            "calc" | "-webkit-calc" | "min" => Ok(terms[0]),
            "max" => Ok(terms[terms.len() - 1]),
            "clamp" if terms.len() == 3 => Ok(terms[1]),
            _ => invalid(),
        }
    }

    fn nominal(self) -> f32 {
        match self {
            Self::Number(number) => number,
            Self::Length(length) => length.nominal(SCREEN[0]),
        }
    }

    fn times(self, factor: f32) -> Self {
        match self {
            Self::Number(number) => Self::Number(number * factor),
            Self::Length(length) => Self::Length(length.times(factor)),
        }
    }

    fn sum(input: &mut Parser<'_>) -> Parsed<Self> {
        let mut sum = Self::product(input)?;
        while let Ok(sign) = input.try_parse(|input| operator(input, ['+', '-'])) {
            sum = match (sum, Self::product(input)?.times(if sign == '-' { -1.0 } else { 1.0 })) {
                (Self::Number(one), Self::Number(other)) => Self::Number(one + other),
                (Self::Length(one), Self::Length(other)) => {
                    Self::Length(Length(std::array::from_fn(|part| one.0[part] + other.0[part])))
                }
                _ => return invalid(),
            };
        }
        Ok(sum)
    }

    fn product(input: &mut Parser<'_>) -> Parsed<Self> {
        let mut product = Self::factor(input)?;
        while let Ok(operator) = input.try_parse(|input| operator(input, ['*', '/'])) {
            product = match (product, operator, Self::factor(input)?) {
                (amount, '*', Self::Number(number)) | (Self::Number(number), '*', amount) => {
                    amount.times(number)
                }
                (amount, '/', Self::Number(number)) => amount.times(1.0 / number),
                _ => return invalid(),
            };
        }
        Ok(product)
    }

    fn factor(input: &mut Parser<'_>) -> Parsed<Self> {
        match input.try_parse(Parser::expect_parenthesis_block) {
            Ok(()) => input.parse_nested_block(Self::sum),
            Err(_) => Self::parse(input),
        }
    }
}

fn operator(input: &mut Parser<'_>, allowed: [char; 2]) -> Parsed<char> {
    match *input.next()? {
        Token::Delim(found) if allowed.contains(&found) => Ok(found),
        _ => invalid(),
    }
}
