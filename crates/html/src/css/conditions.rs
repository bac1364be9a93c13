//! Answers `@media` and `@supports` for a desktop browser with a light theme.

use cssparser::{Parser, Token, match_ignore_ascii_case};

use super::properties::{self, takes_word};
use super::{Length, Parsed, SCREEN, invalid, rest};

/// A condition that cannot be answered is an error, which counts as false even under `not`.
type Test = fn(&mut Parser<'_>) -> Parsed<bool>;

/// Whether any query of a list holds. An empty list does.
pub(super) fn media_matches(input: &mut Parser<'_>) -> bool {
    input.is_exhausted() || input.parse_comma_separated_ignoring_errors(query).contains(&true)
}

pub(super) fn is_supported(input: &mut Parser<'_>) -> bool {
    condition(input, supports).unwrap_or(false)
}

fn query(input: &mut Parser<'_>) -> Parsed<bool> {
    if let Ok(holds) = input.try_parse(|input| condition(input, feature)) {
        return Ok(holds);
    }
    let is_negated = !takes_word(input, "only") && takes_word(input, "not");
    let medium = input.expect_ident()?;
    let is_ours = medium.eq_ignore_ascii_case("screen") || medium.eq_ignore_ascii_case("all");
    let holds = !takes_word(input, "and") || condition(input, feature)?;
    Ok((is_ours && holds) != is_negated)
}

fn condition(input: &mut Parser<'_>, test: Test) -> Parsed<bool> {
    if takes_word(input, "not") {
        return in_parentheses(input, test)?.map_or_else(invalid, |holds| Ok(!holds));
    }
    let mut holds = in_parentheses(input, test)?;
    loop {
        if takes_word(input, "and") {
            holds = holds.zip(in_parentheses(input, test)?).map(|(one, other)| one && other);
        } else if takes_word(input, "or") {
            holds = holds.max(in_parentheses(input, test)?);
        } else {
            return holds.map_or_else(invalid, Ok);
        }
    }
}

fn in_parentheses(input: &mut Parser<'_>, test: Test) -> Parsed<Option<bool>> {
    let is_selector = match input.next()? {
        Token::ParenthesisBlock => false,
        Token::Function(name) if name.eq_ignore_ascii_case("selector") => true,
        _ => return invalid(),
    };
    input.parse_nested_block(|input| {
        let start = input.state();
        let is_nested = takes_word(input, "not") || input.expect_parenthesis_block().is_ok();
        input.reset(&start);
        let holds = match is_nested {
            _ if is_selector => Ok(true),
            true => condition(input, test),
            false => test(input),
        };
        rest(input);
        Ok(holds.ok())
    })
}

/// A property that we read must have a valid value. Any other is supported, unless it is another browser's.
fn supports(input: &mut Parser<'_>) -> Parsed<bool> {
    let name = input.expect_ident()?.to_ascii_lowercase();
    input.expect_colon()?;
    Ok(match properties::find(&name) {
        Some((grammar, _)) => input.parse_entirely(|input| grammar.parse(input, false)).is_ok(),
        None => !["-moz-", "-ms-", "-o-", "mso-", "-apple-", "-webkit-touch", "-webkit-overflow"]
            .iter()
            .any(|prefix| name.starts_with(prefix)),
    })
}

fn feature(input: &mut Parser<'_>) -> Parsed<bool> {
    // As in `400px < width`.
    let lower = input.try_parse(|input| Parsed::Ok((amount(input)?, comparison(input)?))).ok();
    let name = input.expect_ident()?.to_ascii_lowercase();
    if let Some(ours) = keyword_of(&name) {
        return match input.expect_colon() {
            Ok(()) => Ok(input.expect_ident()?.eq_ignore_ascii_case(ours)),
            Err(_) => Ok(!matches!(ours, "none" | "no-preference")),
        };
    }
    let name = name.strip_prefix("-webkit-").unwrap_or(&name);
    let (bound, name) = match name.split_once('-') {
        Some(("min", name)) => (f32::ge as Comparison, name),
        Some(("max", name)) => (f32::le as Comparison, name),
        _ => (f32::eq as Comparison, name),
    };
    let Some(ours) = amount_of(name) else { return invalid() };
    let holds_below = lower.map(|(lower, compare)| compare(&lower, &ours));
    if input.is_exhausted() {
        return Ok(holds_below.unwrap_or(ours != 0.0));
    }
    let has_colon = input.try_parse(Parser::expect_colon).is_ok();
    let compare = if has_colon { bound } else { comparison(input)? };
    let limit = amount(input)?;
    Ok(holds_below.unwrap_or(true) && compare(&ours, &limit))
}

fn keyword_of(feature: &str) -> Option<&'static str> {
    Some(match feature {
        "orientation" => "landscape",
        "prefers-color-scheme" => "light",
        "prefers-reduced-motion" | "prefers-contrast" | "prefers-reduced-transparency" => {
            "no-preference"
        }
        "hover" | "any-hover" => "hover",
        "pointer" | "any-pointer" => "fine",
        "forced-colors" | "scripting" => "none",
        "color-gamut" => "srgb",
        "display-mode" => "browser",
        "update" => "fast",
        _ => return None,
    })
}

fn amount_of(feature: &str) -> Option<f32> {
    Some(match feature.strip_prefix("device-").unwrap_or(feature) {
        "width" => SCREEN[0],
        "height" => SCREEN[1],
        "aspect-ratio" => SCREEN[0] / SCREEN[1],
        "resolution" | "pixel-ratio" => 1.0,
        "color" => 8.0,
        "monochrome" | "color-index" | "grid" => 0.0,
        _ => return None,
    })
}

/// A length in pixels, a resolution in dots per pixel, a ratio or a number.
fn amount(input: &mut Parser<'_>) -> Parsed<f32> {
    if let Ok(length) = input.try_parse(|input| Length::parse(input, false)) {
        return Ok(length.nominal(0.0));
    }
    match *input.next()? {
        Token::Dimension { value, ref unit, .. } => match_ignore_ascii_case! { unit,
            "dppx" | "x" => Ok(value),
            "dpi" => Ok(value / 96.0),
            "dpcm" => Ok(value * 2.54 / 96.0),
            _ => invalid(),
        },
        Token::Number { value, .. } => match input.try_parse(|input| input.expect_delim('/')) {
            Ok(()) => Ok(value / input.expect_number()?),
            Err(_) => Ok(value),
        },
        _ => invalid(),
    }
}

type Comparison = fn(&f32, &f32) -> bool;

fn comparison(input: &mut Parser<'_>) -> Parsed<Comparison> {
    let Token::Delim(sign) = *input.next()? else { return invalid() };
    let or_equal = input.try_parse(|input| input.expect_delim('=')).is_ok();
    Ok(match (sign, or_equal) {
        ('<', false) => f32::lt,
        ('<', true) => f32::le,
        ('>', false) => f32::gt,
        ('>', true) => f32::ge,
        ('=', false) => f32::eq,
        _ => return invalid(),
    })
}
