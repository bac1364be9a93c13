//! Custom properties, and their use through `var()`.

use cssparser::{CowRcStr, Parser, Token};

use super::declarations::longhands;
use super::{Parsed, Property, Value, invalid, parser, rest};
use crate::work::Work;

/// A value that refers to others through more steps than this, as a cycle does, is invalid.
const MAX_STEPS: usize = 8;
/// So is one that grows longer than this.
const MAX_VALUE_BYTES: usize = 1 << 10;

/// The custom properties of the open elements. The last of a name counts.
#[derive(Default)]
pub(crate) struct Variables<'a>(pub Vec<(CowRcStr<'a>, &'a str)>);

impl Variables<'_> {
    /// Reads a value that uses custom properties. If it turns out invalid, the property is unset.
    pub fn resolve(
        &self,
        name: &str,
        value: &str,
        work: &Work,
        mut set: impl FnMut(Property, Value),
    ) {
        let mut text = String::new();
        let is_valid = self.substitute(&mut parser(value), MAX_STEPS, work, &mut text).is_ok()
            && longhands(name, &mut parser(&text), false, &mut set).is_ok();
        if !is_valid {
            _ = longhands(name, &mut parser("unset"), false, set);
        }
    }

    fn substitute(
        &self,
        input: &mut Parser<'_>,
        steps: usize,
        work: &Work,
        out: &mut String,
    ) -> Parsed<()> {
        loop {
            let start = input.position();
            let Ok(token) = input.next_including_whitespace().cloned() else { return Ok(()) };
            let source = input.slice_from(start);
            if out.len() > MAX_VALUE_BYTES || !work.spend(16 + source.len()) {
                return invalid();
            }
            match token {
                Token::Function(name) if name.eq_ignore_ascii_case("var") => {
                    let Some(steps) = steps.checked_sub(1) else { return invalid() };
                    input.parse_nested_block(|input| self.look_up(input, steps, work, out))?;
                    out.push(' ');
                }
                Token::Function(_) | Token::ParenthesisBlock => {
                    out.push_str(source);
                    input.parse_nested_block(|input| self.substitute(input, steps, work, out))?;
                    out.push(')');
                }
                Token::SquareBracketBlock | Token::CurlyBracketBlock => return invalid(),
                _ => out.push_str(source),
            }
        }
    }

    /// Reads the arguments of a `var()`.
    fn look_up(
        &self,
        input: &mut Parser<'_>,
        steps: usize,
        work: &Work,
        out: &mut String,
    ) -> Parsed<()> {
        let name = input.expect_ident_cloned()?;
        work.spend(self.0.len());
        match self.0.iter().rfind(|(known, _)| *known == name) {
            Some((_, value)) => {
                work.spend(rest(input).len());
                self.substitute(&mut parser(value), steps, work, out)
            }
            None => {
                input.expect_comma()?;
                self.substitute(input, steps, work, out)
            }
        }
    }
}
