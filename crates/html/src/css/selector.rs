//! The names, states and pseudo-elements that a selector may use.
//!
//! A rule with one that a browser does not know is dropped whole, so these lists follow Chromium's.

use std::borrow::Borrow;
use std::fmt;

use cssparser::{CowRcStr, ParseError, ToCss, match_ignore_ascii_case};
use precomputed_hash::PrecomputedHash;
use selectors::parser::{self, SelectorImpl, SelectorParseErrorKind};

#[derive(Clone, Debug)]
pub(crate) struct Selectors;

impl SelectorImpl for Selectors {
    type ExtraMatchingData<'a> = ();
    type AttrValue = Name;
    type Identifier = Name;
    type LocalName = Name;
    type NamespaceUrl = Name;
    type NamespacePrefix = Name;
    type BorrowedNamespaceUrl = str;
    type BorrowedLocalName = str;
    type NonTSPseudoClass = State;
    type PseudoElement = Generated;
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Name(pub Box<str>);

impl From<&str> for Name {
    fn from(name: &str) -> Self {
        Self(name.into())
    }
}

impl Borrow<str> for Name {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl AsRef<str> for Name {
    fn as_ref(&self) -> &str {
        &self.0
    }
}

/// Only a Bloom filter of ancestors would use this, and we keep none.
impl PrecomputedHash for Name {
    fn precomputed_hash(&self) -> u32 {
        0
    }
}

/// A pseudo-class that does not depend on the tree.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum State {
    Link,
    /// It holds for an element that has this attribute.
    Attribute(&'static str),
    Always,
    /// It needs the reader to do something, as `:hover` does.
    Never,
}

impl parser::NonTSPseudoClass for State {
    fn is_active_or_hover(&self) -> bool {
        false
    }

    fn is_user_action_state(&self) -> bool {
        *self == Self::Never
    }
}

/// A pseudo-element.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Generated {
    Before,
    After,
    /// One that adds no text, such as `::selection`.
    Other,
}

impl parser::PseudoElement for Generated {
    fn accepts_state_pseudo_classes(&self) -> bool {
        true
    }
}

/// The library requires this, but no selector is ever written out.
macro_rules! written_as_debug {
    ($($kind:ty),*) => {$(
        impl ToCss for $kind {
            fn to_css<W: fmt::Write>(&self, out: &mut W) -> fmt::Result {
                write!(out, "{self:?}")
            }
        }
    )*};
}

written_as_debug!(Name, State, Generated);

fn unknown<T>() -> Result<T, ParseError<SelectorParseErrorKind>> {
    Err(ParseError::custom(SelectorParseErrorKind::UnsupportedPseudoClassOrElement))
}

impl<'i> parser::Parser<'i> for Selectors {
    type Impl = Self;
    type Error = SelectorParseErrorKind;

    fn parse_nth_child_of(&self) -> bool {
        true
    }

    fn parse_is_and_where(&self) -> bool {
        true
    }

    fn parse_has(&self) -> bool {
        true
    }

    fn parse_parent_selector(&self) -> bool {
        true
    }

    fn parse_non_ts_pseudo_class(&self, name: &str) -> Result<State, ParseError<Self::Error>> {
        Ok(match_ignore_ascii_case! { name,
            "link" | "any-link" | "-webkit-any-link" => State::Link,
            "checked" => State::Attribute("checked"),
            "disabled" => State::Attribute("disabled"),
            "required" => State::Attribute("required"),
            "open" => State::Attribute("open"),
            "defined" | "read-only" => State::Always,
            "hover" | "active" | "visited" | "focus" | "focus-within" | "focus-visible" | "target"
            | "enabled" | "valid" | "invalid" | "optional" | "read-write" | "indeterminate" | "default"
            | "placeholder-shown" | "fullscreen" | "host" | "autofill" | "-webkit-autofill" => State::Never,
            _ => return unknown(),
        })
    }

    fn parse_non_ts_functional_pseudo_class(
        &self,
        name: &str,
        input: &mut cssparser::Parser<'i>,
        _: bool,
    ) -> Result<State, ParseError<Self::Error>> {
        let argument: CowRcStr<'i> = input.expect_ident_cloned()?;
        match_ignore_ascii_case! { name,
            "dir" if argument.eq_ignore_ascii_case("ltr") => Ok(State::Always),
            "dir" | "lang" => Ok(State::Never),
            _ => unknown(),
        }
    }

    fn parse_pseudo_element(&self, name: &str) -> Result<Generated, ParseError<Self::Error>> {
        if name.starts_with("-webkit-") {
            return Ok(Generated::Other);
        }
        Ok(match_ignore_ascii_case! { name,
            "before" => Generated::Before,
            "after" => Generated::After,
            "first-line" | "first-letter" | "selection" | "marker" | "placeholder" | "backdrop"
            | "file-selector-button" => Generated::Other,
            _ => return unknown(),
        })
    }
}
