//! Reads transforms, clips, filters and shadows, as far as they can hide text or show it.

use cssparser::{Parser, Token, match_ignore_ascii_case};

use super::length::parse_number;
use super::properties::{sides, takes_word};
use super::{Colour, Length, Parsed, SCREEN, Value, invalid, rest};

/// A clip that leaves no more than this many pixels in a direction leaves nothing to read.
const SLIVER: f32 = 4.0;

/// Calls `read` on the name and the arguments of each function in a list.
fn each_function(
    input: &mut Parser<'_>,
    mut read: impl FnMut(&str, &mut Parser<'_>) -> Parsed<()>,
) -> Parsed<()> {
    if takes_word(input, "none") {
        return Ok(());
    }
    loop {
        let name = input.expect_function()?.clone();
        input.parse_nested_block(|input| {
            read(&name, input)?;
            rest(input);
            Ok(())
        })?;
        if input.is_exhausted() {
            return Ok(());
        }
    }
}

/// Up to `N` values, with or without commas between them.
fn list<const N: usize>(
    input: &mut Parser<'_>,
    read: impl Fn(&mut Parser<'_>) -> Parsed<f32>,
) -> Parsed<[Option<f32>; N]> {
    let values = std::array::from_fn(|_| {
        _ = input.try_parse(Parser::expect_comma);
        input.try_parse(&read).ok()
    });
    if values.iter().any(Option::is_some) { Ok(values) } else { invalid() }
}

fn pixels(input: &mut Parser<'_>) -> Parsed<f32> {
    Ok(Length::parse(input, false)?.nominal(SCREEN[0]))
}

fn smaller_scale(input: &mut Parser<'_>) -> Parsed<f32> {
    Ok(list::<2>(input, parse_number)?.into_iter().flatten().map(f32::abs).fold(f32::MAX, f32::min))
}

fn shift(input: &mut Parser<'_>) -> Parsed<[f32; 2]> {
    Ok(list(input, pixels)?.map(Option::unwrap_or_default))
}

fn cosine(input: &mut Parser<'_>) -> Parsed<f32> {
    let turns = match input.next()? {
        Token::Number { value: 0.0, .. } => 0.0,
        Token::Dimension { value, unit, .. } => match_ignore_ascii_case! { unit,
            "deg" => value / 360.0,
            "grad" => value / 400.0,
            "rad" => value / std::f32::consts::TAU,
            "turn" => *value,
            _ => return invalid(),
        },
        _ => return invalid(),
    };
    Ok((turns * std::f32::consts::TAU).cos().abs())
}

pub(super) fn transform(input: &mut Parser<'_>, _: bool) -> Parsed<Value> {
    let (mut scale, mut moved) = (1.0, [0.0; 2]);
    each_function(input, |name, input| {
        let (factor, [right, down]) = match_ignore_ascii_case! { name,
            "scale" | "scale3d" => (smaller_scale(input)?, [0.0; 2]),
            "scalex" | "scaley" => (smaller_scale(input)?.min(1.0), [0.0; 2]),
            // Text that is turned edge-on has no height or no width.
            "rotatex" | "rotatey" => (cosine(input)?, [0.0; 2]),
            "translate" | "translate3d" | "translatex" => (1.0, shift(input)?),
            "translatey" => (1.0, [0.0, pixels(input)?]),
            "matrix" => {
                let [a, b, c, d, right, down] = list(input, parse_number)?.map(Option::unwrap_or_default);
                (a.hypot(b).min(c.hypot(d)), [right, down])
            },
            _ => (1.0, [0.0; 2]),
        };
        moved = [moved[0] + scale * right, moved[1] + scale * down];
        scale *= factor;
        Ok(())
    })?;
    Ok(Value::Transform { scale, shift: moved })
}

pub(super) fn translate(input: &mut Parser<'_>, _: bool) -> Parsed<Value> {
    let shift = if takes_word(input, "none") { [0.0; 2] } else { shift(input)? };
    Ok(Value::Transform { scale: 1.0, shift })
}

pub(super) fn scale(input: &mut Parser<'_>, _: bool) -> Parsed<Value> {
    let scale = if takes_word(input, "none") { 1.0 } else { smaller_scale(input)? };
    Ok(Value::Transform { scale, shift: [0.0; 2] })
}

pub(super) fn filter(input: &mut Parser<'_>, _: bool) -> Parsed<Value> {
    let mut opacity = 1.0;
    each_function(input, |name, input| {
        match_ignore_ascii_case! { name,
            "opacity" => opacity *= parse_number(input).unwrap_or(1.0),
            "blur" if pixels(input).is_ok_and(|radius| radius > 2.0 * SLIVER) => opacity = 0.0,
            _ => {},
        }
        Ok(())
    })?;
    Ok(Value::Number(opacity))
}

/// The edges of a `rect()`, from the top clockwise. One that is `auto` cuts nothing off.
fn is_empty_rectangle(input: &mut Parser<'_>, is_quirky: bool) -> Parsed<bool> {
    let edge = |input: &mut Parser<'_>| match takes_word(input, "auto") {
        true => Ok(f32::NAN),
        false => Ok(Length::parse(input, is_quirky)?.nominal(SCREEN[0])),
    };
    let [Some(top), Some(right), Some(bottom), Some(left)] = list(input, edge)? else {
        return invalid();
    };
    Ok(bottom - top.max(0.0) <= SLIVER || right - left.max(0.0) <= SLIVER)
}

pub(super) fn clip(input: &mut Parser<'_>, is_quirky: bool) -> Parsed<Value> {
    if takes_word(input, "auto") {
        return Ok(Value::Initial);
    }
    input.expect_function_matching("rect")?;
    input.parse_nested_block(|input| is_empty_rectangle(input, is_quirky)).map(Value::Flag)
}

pub(super) fn clip_path(input: &mut Parser<'_>, _: bool) -> Parsed<Value> {
    let mut is_empty = false;
    each_function(input, |name, input| {
        is_empty = match_ignore_ascii_case! { name,
            "inset" => {
                let [top, right, bottom, left] = sides(input, pixels)?;
                SCREEN[0] - (top + bottom).max(left + right) <= SLIVER
            },
            "rect" => is_empty_rectangle(input, false)?,
            "xywh" => list::<4>(input, pixels)?[2..].iter().flatten().any(|&side| side <= SLIVER),
            "circle" | "ellipse" => {
                list::<2>(input, pixels).is_ok_and(|radii| radii.iter().flatten().any(|&r| r <= SLIVER))
            },
            "polygon" => {
                _ = input.try_parse(|input| input.expect_ident_cloned().and(input.expect_comma()));
                let corners = input.parse_comma_separated(shift)?;
                let edges = corners.iter().zip(corners.iter().cycle().skip(1));
                let twice_area: f32 = edges.map(|(from, to)| from[0] * to[1] - to[0] * from[1]).sum();
                twice_area.abs() <= 2.0 * SLIVER * SLIVER
            },
            _ => false,
        };
        Ok(())
    })?;
    Ok(Value::Flag(is_empty))
}

/// Whether a shadow or an outline has a colour of its own that would show on a white page.
pub(super) fn is_painted(input: &mut Parser<'_>, _: bool) -> Parsed<Value> {
    let mut is_painted = false;
    while !input.is_exhausted() {
        match input.try_parse(|input| Colour::parse(input, false)) {
            Ok(Colour::Current) => {}
            Ok(colour) => is_painted |= colour.over(Colour::WHITE, 1.0) != Colour::WHITE,
            Err(_) => _ = input.next(),
        }
    }
    Ok(Value::Flag(is_painted))
}
