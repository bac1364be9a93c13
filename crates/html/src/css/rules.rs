//! A page's style rules, and which of them apply to an element.

use std::ops::Range;

use foldhash::HashMap;
use selectors::context::{
    MatchingContext, MatchingForInvalidation, MatchingMode, NeedsSelectorFlags, QuirksMode,
    SelectorCaches,
};
use selectors::matching::matches_selector;
use selectors::parser::{Component, Selector};

use super::keys::{Key, KeyFilter, PageKeys};
use super::matching::Subject;
use super::selector::{Generated, Selectors, State};
use crate::tree::{Document, Element};

/// One selector of a rule, with that rule's declarations.
pub(crate) struct Rule {
    selector: Selector<Selectors>,
    pub declarations: Range<usize>,
    /// The pseudo-element that it is about, if any.
    pub generated: Option<Generated>,
    layer: usize,
    /// The steps of matching it against one element, without those that the element counts.
    cost: usize,
    /// What it asks of the element's ancestors.
    ancestors: KeyFilter,
    /// Whether it asks only about the element's own tag.
    is_about_tag: bool,
}

impl Rule {
    /// Whether it applies to an element for whose tag it is a candidate.
    #[inline]
    pub fn applies(
        &self,
        element: Element<'_>,
        ancestors: KeyFilter,
        caches: &mut SelectorCaches,
    ) -> bool {
        (self.is_about_tag
            || (ancestors.may_include(self.ancestors) && self.matches(element, caches)))
            && element.document.work.spend(self.declarations.len())
    }

    fn matches(&self, element: Element<'_>, caches: &mut SelectorCaches) -> bool {
        let mode = match self.generated {
            Some(_) => MatchingMode::ForStatelessPseudoElement,
            None => MatchingMode::Normal,
        };
        let quirks =
            if element.document.is_quirky { QuirksMode::Quirks } else { QuirksMode::NoQuirks };
        let (flags, invalidation) = (NeedsSelectorFlags::No, MatchingForInvalidation::No);
        let mut context = MatchingContext::new(mode, None, caches, quirks, flags, invalidation);
        element.document.work.spend(self.cost)
            && matches_selector(&self.selector, 0, None, Subject(element), &mut context)
    }
}

/// The rules of all of a page's sheets.
#[derive(Default)]
pub(crate) struct Rules {
    pub list: Vec<Rule>,
    /// The rules by a key that their element must have. Under `None` are those that ask for none.
    by_key: HashMap<Option<Key>, Vec<usize>>,
    keys: PageKeys,
}

impl Rules {
    pub fn for_page(document: &Document) -> Self {
        Self { keys: PageKeys::of(document), ..Self::default() }
    }

    /// Whether the page has all that a selector names. Most rules in mail are for parts that it lacks.
    pub(super) fn may_use(&self, selector: &Selector<Selectors>) -> bool {
        selector.iter_raw_match_order().all(|part| match part {
            Component::NonTSPseudoClass(State::Never)
            | Component::PseudoElement(Generated::Other) => false,
            _ => self.keys.required_by(part).is_none_or(|(_, key)| self.keys.contains(key)),
        })
    }

    pub(super) fn add(
        &mut self,
        selector: &Selector<Selectors>,
        declarations: Range<usize>,
        layer: usize,
        cost: usize,
    ) {
        let generated = selector.pseudo_element().copied();
        let mut parts = selector.iter();
        if generated.is_some() {
            parts.by_ref().for_each(drop);
            parts.next_sequence();
        }
        let own: Vec<_> = parts.by_ref().collect();
        let key =
            own.iter().filter_map(|part| self.keys.required_by(part)).min().map(|(_, key)| key);
        let (mut ancestors, mut is_about_tag) =
            (KeyFilter::default(), own.into_iter().all(is_about_tag));
        while let Some(combinator) = parts.next_sequence() {
            is_about_tag = false;
            let keys = parts.by_ref().filter_map(|part| self.keys.required_by(part));
            keys.filter(|_| combinator.is_ancestor()).for_each(|(_, key)| ancestors.insert(key));
        }
        self.by_key.entry(key).or_default().push(self.list.len());
        let selector = selector.clone();
        self.list.push(Rule {
            selector,
            declarations,
            generated,
            layer,
            cost,
            ancestors,
            is_about_tag,
        });
    }

    /// Adds the rules that may apply to elements with this one's tag to `out`, the weakest first. Returns the tag's keys.
    pub fn candidates(
        &self,
        element: Element<'_>,
        caches: &mut SelectorCaches,
        out: &mut Vec<usize>,
    ) -> KeyFilter {
        let (start, mut filter) = (out.len(), KeyFilter::default());
        if self.list.is_empty() {
            return filter;
        }
        let keys = self.keys.of_tag(element.tag_number());
        keys.iter().for_each(|&key| filter.insert(key));
        for key in keys.iter().copied().map(Some).chain([None]) {
            // They take memory and have to be sorted, so each costs more than a step.
            let rules =
                self.by_key.get(&key).filter(|rules| element.document.work.spend(16 * rules.len()));
            out.extend(rules.into_iter().flatten().filter(|&&index| {
                !self.list[index].is_about_tag || self.list[index].matches(element, caches)
            }));
        }
        out[start..].sort_unstable_by_key(|&index| {
            let rule = &self.list[index];
            (rule.layer, rule.selector.specificity(), index)
        });
        filter
    }
}

fn is_about_tag(part: &Component<Selectors>) -> bool {
    matches!(
        part,
        Component::ID(_)
            | Component::Class(_)
            | Component::LocalName(_)
            | Component::ExplicitUniversalType
            | Component::AttributeInNoNamespace { .. }
            | Component::AttributeInNoNamespaceExists { .. }
            | Component::NonTSPseudoClass(_)
    )
}
