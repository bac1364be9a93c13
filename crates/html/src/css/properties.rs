//! Reads the value of each property that bears on visibility. Shorthands give several longhands.

use cssparser::{Parser, Token, match_ignore_ascii_case};

use super::length::{Amount, parse_number};
use super::{Colour, Display, Length, Parsed, Position, Property, Value, effects, invalid, rest};

/// How a property's value is written.
#[derive(Clone, Copy)]
pub(super) enum Grammar {
    /// A function reads it, and all of the property's longhands get it.
    Single(fn(&mut Parser<'_>, bool) -> Parsed<Value>),
    /// One of the first words, which set a flag, or of the second, which clear it.
    Words(&'static [&'static str], &'static [&'static str]),
    /// One to four lengths, from the top clockwise. The longhands are those of these sides.
    Sides(&'static [usize]),
    Font,
    Background,
}

/// The grammar and the longhands of a property, if it bears on visibility.
pub(super) fn find(name: &str) -> Option<(Grammar, &'static [Property])> {
    use Grammar::{Sides, Single, Words};
    use Property::*;
    const OVERFLOW: Grammar = Words(&["hidden", "clip", "scroll", "auto", "overlay"], &["visible"]);
    const BOXES: [&str; 3] = ["border-box", "padding-box", "content-box"];
    Some(match_ignore_ascii_case! { name,
        "display" => (Single(display), &[Display]),
        "position" => (Single(position), &[Position]),
        "float" => (Words(&["left", "right", "inline-start", "inline-end"], &["none"]), &[Float]),
        "visibility" => (Words(&["visible"], &["hidden", "collapse"]), &[Visibility]),
        "content-visibility" => (Words(&["hidden"], &["visible", "auto"]), &[ContentVisibility]),
        "opacity" | "-webkit-opacity" => (Single(number), &[Opacity]),
        "filter" | "-webkit-filter" => (Single(effects::filter), &[Filter]),
        "font" => (Grammar::Font, &[FontSize, LineHeight]),
        "font-size" => (Single(font_size), &[FontSize]),
        "line-height" => (Single(line_height), &[LineHeight]),
        "color" => (Single(colour), &[Colour]),
        "-webkit-text-fill-color" => (Single(colour), &[Fill]),
        "text-shadow" => (Single(effects::is_painted), &[TextShadow]),
        "-webkit-text-stroke" => (Single(effects::is_painted), &[TextStroke]),
        "background" => (Grammar::Background, &[BackgroundColour, BackgroundImage]),
        "background-color" => (Single(colour), &[BackgroundColour]),
        "background-image" => (Single(background_image), &[BackgroundImage]),
        "background-clip" | "-webkit-background-clip" => (Words(&["text"], &BOXES), &[BackgroundClip]),
        "width" | "inline-size" => (Single(size), &[Width]),
        "min-width" | "min-inline-size" => (Single(size), &[MinWidth]),
        "max-width" | "max-inline-size" => (Single(size), &[MaxWidth]),
        "height" | "block-size" => (Single(size), &[Height]),
        "min-height" | "min-block-size" => (Single(size), &[MinHeight]),
        "max-height" | "max-block-size" => (Single(size), &[MaxHeight]),
        "padding" => (Sides(&[1, 2, 3]), &[PaddingRight, PaddingBottom, PaddingLeft]),
        "padding-right" => (Single(size), &[PaddingRight]),
        "padding-left" => (Single(size), &[PaddingLeft]),
        "padding-bottom" => (Single(size), &[PaddingBottom]),
        "inset" => (Sides(&[0, 1, 2, 3]), &[Top, Right, Bottom, Left]),
        "left" | "inset-inline-start" => (Single(offset), &[Left]),
        "top" | "inset-block-start" => (Single(offset), &[Top]),
        "right" | "inset-inline-end" => (Single(offset), &[Right]),
        "bottom" | "inset-block-end" => (Single(offset), &[Bottom]),
        "margin" => (Sides(&[0, 1, 3]), &[MarginTop, MarginRight, MarginLeft]),
        "margin-right" => (Single(offset), &[MarginRight]),
        "margin-left" | "margin-inline-start" => (Single(offset), &[MarginLeft]),
        "margin-top" | "margin-block-start" => (Single(offset), &[MarginTop]),
        "text-indent" => (Single(offset), &[TextIndent]),
        "overflow" => (OVERFLOW, &[OverflowX, OverflowY]),
        "overflow-x" => (OVERFLOW, &[OverflowX]),
        "overflow-y" => (OVERFLOW, &[OverflowY]),
        "clip" => (Single(effects::clip), &[Clip]),
        "clip-path" | "-webkit-clip-path" => (Single(effects::clip_path), &[ClipPath]),
        "transform" | "-webkit-transform" => (Single(effects::transform), &[Transform]),
        "translate" => (Single(effects::translate), &[Translate]),
        "scale" => (Single(effects::scale), &[Scale]),
        "zoom" => (Single(number), &[Zoom]),
        "direction" => (Words(&["rtl"], &["ltr"]), &[Direction]),
        "unicode-bidi" => (
            Words(&["bidi-override", "isolate-override"], &["normal", "embed", "isolate", "plaintext"]),
            &[UnicodeBidi],
        ),
        _ => return None,
    })
}

impl Grammar {
    /// The values of the longhands, in their order.
    pub fn parse(self, input: &mut Parser<'_>, is_quirky: bool) -> Parsed<[Value; 4]> {
        let two = |[first, second]: [Value; 2]| [first, second, Value::Initial, Value::Initial];
        match self {
            Self::Single(read) => Ok([read(input, is_quirky)?; 4]),
            Self::Words(set, clear) => {
                let flag = |input: &mut Parser<'_>| {
                    let word = input.expect_ident()?;
                    let is_among =
                        |words: &[&str]| words.iter().any(|w| word.eq_ignore_ascii_case(w));
                    if is_among(set) || is_among(clear) {
                        Ok(Value::Flag(is_among(set)))
                    } else {
                        invalid()
                    }
                };
                let first = flag(input)?;
                Ok(two([first, input.try_parse(flag).unwrap_or(first)]))
            }
            Self::Sides(wanted) => {
                let sides = sides(input, |input| offset(input, is_quirky))?;
                Ok(std::array::from_fn(|at| {
                    wanted.get(at).map_or(Value::Initial, |&side| sides[side])
                }))
            }
            Self::Font => font(input).map(two),
            Self::Background => background(input).map(two),
        }
    }
}

/// One to four values, as those of the top, right, bottom and left.
pub(super) fn sides<T: Copy>(
    input: &mut Parser<'_>,
    read: impl Fn(&mut Parser<'_>) -> Parsed<T>,
) -> Parsed<[T; 4]> {
    let top = read(input)?;
    let Ok(right) = input.try_parse(&read) else { return Ok([top; 4]) };
    let bottom = input.try_parse(&read).unwrap_or(top);
    Ok([top, right, bottom, input.try_parse(&read).unwrap_or(right)])
}

pub(super) fn takes_word(input: &mut Parser<'_>, word: &str) -> bool {
    input.try_parse(|input| input.expect_ident_matching(word)).is_ok()
}

fn display(input: &mut Parser<'_>, _: bool) -> Parsed<Value> {
    let mut display = match_ignore_ascii_case! { input.expect_ident()?,
        "none" | "table-column" | "table-column-group" => Display::None,
        "contents" => Display::Contents,
        "inline" | "ruby" | "ruby-text" | "math" => Display::Inline,
        "inline-block" | "inline-flex" | "inline-grid" | "inline-table" | "-webkit-inline-box"
        | "-webkit-inline-flex" => Display::InlineBlock,
        "block" | "flow" | "flow-root" | "list-item" | "table-caption" => Display::Block,
        "flex" | "grid" | "-webkit-box" | "-webkit-flex" => Display::Flex,
        "table" | "table-row" | "table-cell" | "table-row-group" | "table-header-group"
        | "table-footer-group" => Display::Table,
        _ => return invalid(),
    };
    let is_outer = matches!(display, Display::Inline | Display::Block);
    if is_outer
        && ["flow-root", "flex", "grid", "table"].iter().any(|inner| takes_word(input, inner))
    {
        display = if display == Display::Inline { Display::InlineBlock } else { Display::Block };
    } else if is_outer {
        takes_word(input, "flow");
    }
    Ok(Value::Display(display))
}

fn position(input: &mut Parser<'_>, _: bool) -> Parsed<Value> {
    Ok(Value::Position(match_ignore_ascii_case! { input.expect_ident()?,
        "static" | "sticky" => Position::Static,
        "relative" => Position::Relative,
        "absolute" => Position::Absolute,
        "fixed" => Position::Fixed,
        _ => return invalid(),
    }))
}

fn number(input: &mut Parser<'_>, _: bool) -> Parsed<Value> {
    parse_number(input).map(Value::Number)
}

fn colour(input: &mut Parser<'_>, is_quirky: bool) -> Parsed<Value> {
    Colour::parse(input, is_quirky).map(Value::Colour)
}

fn offset(input: &mut Parser<'_>, is_quirky: bool) -> Parsed<Value> {
    match takes_word(input, "auto") {
        true => Ok(Value::Initial),
        false => Length::parse(input, is_quirky).map(Value::Length),
    }
}

fn size(input: &mut Parser<'_>, is_quirky: bool) -> Parsed<Value> {
    match input.try_parse(Parser::expect_ident_cloned) {
        Ok(word) => match_ignore_ascii_case! { &word,
            "auto" | "none" | "min-content" | "max-content" | "fit-content" | "stretch"
            | "-webkit-fill-available" => Ok(Value::Initial),
            _ => invalid(),
        },
        Err(_) => Length::parse_size(input, is_quirky).map(Value::Length),
    }
}

fn font_size(input: &mut Parser<'_>, is_quirky: bool) -> Parsed<Value> {
    let Ok(word) = input.try_parse(Parser::expect_ident_cloned) else {
        return Length::parse_size(input, is_quirky).map(Value::Length);
    };
    Ok(Value::Length(match_ignore_ascii_case! { &word,
        "xx-small" => Length::pixels(9.0),
        "x-small" => Length::pixels(10.0),
        "small" => Length::pixels(13.0),
        "medium" => Length::pixels(16.0),
        "large" => Length::pixels(18.0),
        "x-large" => Length::pixels(24.0),
        "xx-large" => Length::pixels(32.0),
        "xxx-large" | "-webkit-xxx-large" => Length::pixels(48.0),
        "smaller" => Length::ems(1.0 / 1.2),
        "larger" => Length::ems(1.2),
        _ => return invalid(),
    }))
}

fn line_height(input: &mut Parser<'_>, _: bool) -> Parsed<Value> {
    if takes_word(input, "normal") {
        return Ok(Value::Initial);
    }
    Ok(Value::Length(match Amount::parse(input)? {
        Amount::Number(number) => Length::ems(number),
        Amount::Length(length) => length,
    }))
}

/// The size and the line height. Up to four words or weights come before them, and a family must follow.
fn font(input: &mut Parser<'_>) -> Parsed<[Value; 2]> {
    let system_fonts = ["caption", "icon", "menu", "message-box", "small-caption", "status-bar"];
    if system_fonts.iter().any(|name| takes_word(input, name)) {
        return Ok([Value::Initial; 2]);
    }
    for _ in 0..5 {
        let Ok(size) = input.try_parse(|input| font_size(input, false)) else {
            match input.next()? {
                Token::Ident(_) | Token::Number { .. } => continue,
                _ => break,
            }
        };
        let has_height = input.try_parse(|input| input.expect_delim('/')).is_ok();
        let height = if has_height { line_height(input, false)? } else { Value::Initial };
        input.expect_ident_or_string()?;
        rest(input);
        return Ok([size, height]);
    }
    invalid()
}

/// A picture that has to be fetched counts as missing, since mail clients do not fetch it unasked.
fn image(input: &mut Parser<'_>) -> Parsed<Colour> {
    if let Ok(address) = input.try_parse(Parser::expect_url) {
        return Ok(Colour::of_picture(&address));
    }
    if takes_word(input, "none") {
        return Ok(Colour::TRANSPARENT);
    }
    let name = input.expect_function()?.to_ascii_lowercase();
    match name.ends_with("gradient") && (!name.starts_with('-') || name.starts_with("-webkit-")) {
        true => Colour::common_to_all(input),
        false => invalid(),
    }
}

fn background_image(input: &mut Parser<'_>, _: bool) -> Parsed<Value> {
    let layers = input.parse_comma_separated(image)?;
    let top = layers.into_iter().find(|&layer| layer != Colour::TRANSPARENT);
    Ok(top.map_or(Value::Initial, Value::Colour))
}

/// The colour and the topmost picture. Positions, sizes and repeats are passed over.
fn background(input: &mut Parser<'_>) -> Parsed<[Value; 2]> {
    let [mut ground, mut picture] = [Value::Initial; 2];
    while !input.is_exhausted() {
        if let Ok(found) = input.try_parse(|input| Colour::parse(input, false)) {
            ground = Value::Colour(found);
        } else if let Ok(found) = input.try_parse(image) {
            if picture == Value::Initial && found != Colour::TRANSPARENT {
                picture = Value::Colour(found);
            }
        } else if input.try_parse(|input| Length::parse(input, false)).is_err() {
            match input.next()? {
                Token::Comma | Token::Delim('/') => {}
                Token::Ident(word) if is_background_word(word) => {}
                _ => return invalid(),
            }
        }
    }
    Ok([ground, picture])
}

fn is_background_word(word: &str) -> bool {
    match_ignore_ascii_case! { word,
        "left" | "right" | "top" | "bottom" | "center" | "cover" | "contain" | "auto" | "repeat"
        | "repeat-x" | "repeat-y" | "no-repeat" | "space" | "round" | "scroll" | "fixed" | "local"
        | "border-box" | "padding-box" | "content-box" | "text" => true,
        _ => false,
    }
}
