//! Builds the tree that html5ever's tree builder asks for, and counts that builder's steps.

use std::borrow::Cow;
use std::cell::{Cell, RefCell};

use html5ever::tendril::StrTendril;
use html5ever::tree_builder::{ElementFlags, NodeOrText, QuirksMode, TreeSink};
use html5ever::{Attribute, ExpandedName, LocalName, Namespace, QualName, local_name, ns};

use super::nodes::{Content, NodeId, Nodes};
use super::tags::{RawTag, TagId, Tags};
use crate::work::Work;

/// An element that would be nested deeper becomes its parent's sibling, as it does in Chromium.
const MAX_DEPTH: u32 = 512;

pub(super) struct Sink {
    pub nodes: RefCell<Nodes>,
    pub tags: RefCell<Tags>,
    /// The `style` elements, in the order in which they were made.
    pub sheets: RefCell<Vec<NodeId>>,
    pub work: Work,
    pub is_quirky: Cell<bool>,
    /// The start tag that the builder is working on.
    pub current: Cell<Option<TagId>>,
    /// Set when a token is out of place.
    pub had_error: Cell<bool>,
    /// The depth of the element that was appended last.
    pub depth: Cell<u32>,
}

/// The builder asks for the names of open elements all the time, so a handle has them at hand.
#[derive(Clone)]
pub(super) struct Handle {
    id: NodeId,
    name: LocalName,
    namespace: Namespace,
}

impl Handle {
    fn unnamed(id: NodeId) -> Self {
        Self { id, name: local_name!(""), namespace: ns!() }
    }
}

/// The builder may repeat a formatting tag later, with copies of its attributes. It is given the tag's number in
/// their place, and no attributes of any other tag.
pub(super) fn stand_in(tag: TagId) -> Vec<Attribute> {
    // Seven bits to a byte are valid UTF-8, and so few bytes need no allocation.
    let digits = [0, 7, 14, 21].map(|shift| (tag >> shift) as u8 & 0x7f);
    let value = StrTendril::from_slice(str::from_utf8(&digits).unwrap_or_default());
    vec![Attribute { name: QualName::new(None, ns!(), local_name!("id")), value }]
}

fn tag_of(attributes: &[Attribute]) -> Option<TagId> {
    Some(attributes.first()?.value.bytes().rfold(0, |tag, digit| tag << 7 | TagId::from(digit)))
}

impl Sink {
    pub fn for_page(bytes: usize) -> Self {
        Self {
            nodes: Nodes::with_capacity(bytes / 48 + 8).into(),
            tags: Tags::for_page(bytes).into(),
            sheets: RefCell::default(),
            work: Work::for_page(bytes),
            is_quirky: Cell::new(false),
            current: Cell::new(None),
            had_error: Cell::new(false),
            depth: Cell::new(0),
        }
    }

    fn node(&self, child: NodeOrText<Handle>) -> NodeId {
        match child {
            NodeOrText::AppendNode(handle) => handle.id,
            NodeOrText::AppendText(text) => self.nodes.borrow_mut().add(Content::Text(text)),
        }
    }
}

impl TreeSink for Sink {
    type Handle = Handle;
    type Output = Self;
    type ElemName<'a> = ExpandedName<'a>;

    fn finish(self) -> Self {
        self
    }

    fn parse_error(&self, _: Cow<'static, str>) {
        self.had_error.set(true);
    }

    fn get_document(&self) -> Handle {
        Handle::unnamed(NodeId::ROOT)
    }

    #[inline]
    fn elem_name<'a>(&'a self, target: &'a Handle) -> ExpandedName<'a> {
        self.work.spend(1);
        ExpandedName { ns: &target.namespace, local: &target.name }
    }

    #[inline]
    fn same_node(&self, one: &Handle, other: &Handle) -> bool {
        self.work.spend(1);
        one.id == other.id
    }

    fn create_element(
        &self,
        name: QualName,
        attributes: Vec<Attribute>,
        _: ElementFlags,
    ) -> Handle {
        let is_current = |&tag: &TagId| {
            let tags = self.tags.borrow();
            let written = tags.get(tag).name;
            // The builder mends the case of SVG's names, and takes `image` for `img`.
            *written == name.local
                || written.eq_ignore_ascii_case(&name.local)
                || (*written == local_name!("image") && name.local == local_name!("img"))
        };
        let tag = tag_of(&attributes)
            .or_else(|| self.current.get().filter(is_current))
            .unwrap_or_else(|| {
                let implied = RawTag { bytes: name.local.as_bytes().into(), names: Vec::new() };
                self.tags.borrow_mut().intern_implied(&implied)
            });
        let is_repeat = !attributes.is_empty() && self.current.get() != Some(tag);
        let id = self.nodes.borrow_mut().add(Content::Element {
            tag,
            is_svg: name.ns == ns!(svg),
            is_repeat,
        });
        if name.local == local_name!("style") {
            self.sheets.borrow_mut().push(id);
        }
        Handle { id, name: name.local, namespace: name.ns }
    }

    fn create_comment(&self, _: StrTendril) -> Handle {
        Handle::unnamed(self.nodes.borrow_mut().add(Content::Comment))
    }

    fn create_pi(&self, _: StrTendril, data: StrTendril) -> Handle {
        self.create_comment(data)
    }

    fn append(&self, parent: &Handle, child: NodeOrText<Handle>) {
        let is_text = matches!(child, NodeOrText::AppendText(_));
        let (child, mut parent) = (self.node(child), parent.id);
        let nodes = &mut *self.nodes.borrow_mut();
        let depth = nodes[parent].depth + 1;
        if !is_text {
            self.depth.set(depth);
            if nodes[parent].depth > MAX_DEPTH {
                parent = nodes[parent].parent.unwrap_or(parent);
            }
        }
        nodes.insert(child, parent, None);
        nodes[child].depth = depth;
    }

    fn append_before_sibling(&self, sibling: &Handle, child: NodeOrText<Handle>) {
        let child = self.node(child);
        let nodes = &mut *self.nodes.borrow_mut();
        if let Some(parent) = nodes[sibling.id].parent {
            nodes.insert(child, parent, Some(sibling.id));
        }
    }

    fn append_based_on_parent_node(
        &self,
        table: &Handle,
        above: &Handle,
        child: NodeOrText<Handle>,
    ) {
        let has_parent = self.nodes.borrow()[table.id].parent.is_some();
        if has_parent {
            self.append_before_sibling(table, child)
        } else {
            self.append(above, child)
        }
    }

    fn append_doctype_to_document(&self, _: StrTendril, _: StrTendril, _: StrTendril) {}

    fn get_template_contents(&self, template: &Handle) -> Handle {
        template.clone()
    }

    fn set_quirks_mode(&self, mode: QuirksMode) {
        self.is_quirky.set(mode == QuirksMode::Quirks);
    }

    fn add_attrs_if_missing(&self, target: &Handle, _: Vec<Attribute>) {
        if let Content::Element { tag, .. } = &mut self.nodes.borrow_mut()[target.id].content
            && let Some(other) = self.current.get()
        {
            let tags = &mut *self.tags.borrow_mut();
            let copied = tags.get(*tag).attributes().len() + tags.get(other).attributes().len();
            // Copies take memory too, so they cost more than a step.
            if self.work.spend(64 * copied) {
                *tag = tags.merge(*tag, other);
            }
        }
    }

    fn remove_from_parent(&self, target: &Handle) {
        self.nodes.borrow_mut().detach(target.id);
    }

    fn reparent_children(&self, from: &Handle, to: &Handle) {
        let nodes = &mut *self.nodes.borrow_mut();
        while let Some(child) = nodes[from.id].first_child {
            self.work.spend(4);
            nodes.insert(child, to.id, None);
        }
    }
}
