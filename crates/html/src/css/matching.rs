//! Lets the selectors library look at an element. Each look is a step of the page's work.

use std::iter::successors;

use selectors::OpaqueElement;
use selectors::attr::{AttrSelectorOperation, CaseSensitivity, NamespaceConstraint};
use selectors::bloom::BloomFilter;
use selectors::matching::{ElementSelectorFlags, MatchingContext};

use super::selector::{Generated, Name, Selectors, State};
use crate::tree::{Content, Element, NodeId};

/// An element that selectors are matched against.
#[derive(Clone, Copy, Debug)]
pub(super) struct Subject<'a>(pub Element<'a>);

impl<'a> Subject<'a> {
    fn attribute(self, name: &str) -> Option<&'a str> {
        let (tag, work) = (self.0.tag(), &self.0.document.work);
        let value = work.spend(4 + tag.attributes().len()).then(|| tag.get(name))??;
        work.spend(value.len() / 2).then_some(value)
    }
}

impl selectors::Element for Subject<'_> {
    type Impl = Selectors;

    fn opaque(&self) -> OpaqueElement {
        OpaqueElement::new(self.0.node())
    }

    fn parent_element(&self) -> Option<Self> {
        self.0.parent().map(Self)
    }

    fn prev_sibling_element(&self) -> Option<Self> {
        self.0.previous().map(Self)
    }

    fn next_sibling_element(&self) -> Option<Self> {
        self.0.next().map(Self)
    }

    fn first_element_child(&self) -> Option<Self> {
        self.0.first_child().map(Self)
    }

    /// The tokenizer has made every name lower case, also those of SVG.
    fn is_html_element_in_html_document(&self) -> bool {
        true
    }

    fn has_local_name(&self, name: &str) -> bool {
        self.0.document.work.spend(2) && self.0.tag().name() == name
    }

    fn has_namespace(&self, namespace: &str) -> bool {
        !namespace.is_empty()
    }

    fn is_same_type(&self, other: &Self) -> bool {
        self.0.tag().name == other.0.tag().name
    }

    fn attr_matches(
        &self,
        _: &NamespaceConstraint<&Name>,
        name: &Name,
        operation: &AttrSelectorOperation<&Name>,
    ) -> bool {
        self.attribute(&name.0).is_some_and(|value| operation.eval_str(value))
    }

    fn match_non_ts_pseudo_class(&self, state: &State, _: &mut MatchingContext<Selectors>) -> bool {
        self.0.document.work.spend(2);
        match state {
            State::Link => self.is_link(),
            State::Attribute(name) => self.attribute(name).is_some(),
            State::Always => true,
            State::Never => false,
        }
    }

    fn is_link(&self) -> bool {
        self.0.tag().name() == "a" && self.attribute("href").is_some()
    }

    fn has_id(&self, id: &Name, case: CaseSensitivity) -> bool {
        self.attribute("id").is_some_and(|ours| case.eq(ours.as_bytes(), id.0.as_bytes()))
    }

    fn has_class(&self, name: &Name, case: CaseSensitivity) -> bool {
        let mut classes = self.attribute("class").unwrap_or_default().split_ascii_whitespace();
        classes.any(|class| case.eq(class.as_bytes(), name.0.as_bytes()))
    }

    fn is_empty(&self) -> bool {
        let document = self.0.document;
        successors(self.0.node().first_child, |&id| document.nodes[id].next).all(|id| {
            document.work.spend(2) && matches!(document.nodes[id].content, Content::Comment)
        })
    }

    fn is_root(&self) -> bool {
        self.0.node().parent == Some(NodeId::ROOT)
    }

    fn parent_node_is_shadow_root(&self) -> bool {
        false
    }

    fn containing_shadow_host(&self) -> Option<Self> {
        None
    }

    fn first_element_child_in_shadow_tree(&self) -> Option<Self> {
        None
    }

    fn is_pseudo_element(&self) -> bool {
        false
    }

    fn match_pseudo_element(&self, _: &Generated, _: &mut MatchingContext<Selectors>) -> bool {
        false
    }

    fn apply_selector_flags(&self, _: ElementSelectorFlags) {}

    fn is_html_slot_element(&self) -> bool {
        false
    }

    fn has_custom_state(&self, _: &Name) -> bool {
        false
    }

    fn imported_part(&self, _: &Name) -> Option<Name> {
        None
    }

    fn is_part(&self, _: &Name) -> bool {
        false
    }

    fn add_element_unique_hashes(&self, _: &mut BloomFilter) -> bool {
        false
    }
}
