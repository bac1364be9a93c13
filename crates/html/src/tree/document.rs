//! A parsed page, and a view of one of its elements.

use std::iter::successors;

use super::nodes::{Content, Node, NodeId, Nodes};
use super::tags::{Tag, TagId, Tags};
use super::tokens;
use crate::work::Work;

/// How a page is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    /// As a mail client reads a body.
    Html,
    /// A file that a browser may also open as XML, where a tag such as `<script/>` closes itself.
    HtmlOrXml,
}

/// A parsed page.
#[derive(Debug)]
pub struct Document {
    pub(crate) nodes: Nodes,
    pub(crate) tags: Tags,
    sheets: Vec<NodeId>,
    /// Whether the page lacks a modern doctype, so that browsers imitate their older selves.
    pub(crate) is_quirky: bool,
    /// What is left for the style sheets.
    pub(crate) work: Work,
    is_tree_whole: bool,
}

impl Document {
    /// Parses a page, which never fails.
    pub fn parse(html: &str, syntax: Syntax) -> Self {
        let (sink, is_tree_whole) = tokens::build(html, syntax);
        Self {
            nodes: sink.nodes.into_inner(),
            tags: sink.tags.into_inner(),
            sheets: sink.sheets.into_inner(),
            is_quirky: sink.is_quirky.get(),
            work: Work::for_page(html.len()),
            is_tree_whole,
        }
    }

    /// Whether parsing or rendering has passed a limit. The text is all there, but its style may be wrong.
    pub fn is_past_limit(&self) -> bool {
        !self.is_tree_whole || self.work.is_spent()
    }

    /// Its distinct start tags, in order of appearance. Those that the standard implies are among them.
    pub fn tags(&self) -> impl ExactSizeIterator<Item = Tag<'_>> {
        (0..self.tags.len() as TagId).map(|id| self.tags.get(id))
    }

    #[inline]
    pub(crate) fn element(&self, id: NodeId) -> Option<Element<'_>> {
        match self.nodes[id].content {
            Content::Element { tag, is_svg, .. } => {
                Some(Element { document: self, id, tag, is_svg })
            }
            _ => None,
        }
    }

    /// Its `style` elements.
    pub(crate) fn sheets(&self) -> impl Iterator<Item = Element<'_>> {
        self.sheets.iter().filter_map(|&id| self.element(id))
    }
}

/// An element of a page.
#[derive(Clone, Copy, Debug)]
pub struct Element<'a> {
    pub(crate) document: &'a Document,
    pub(crate) id: NodeId,
    pub(crate) tag: TagId,
    pub(crate) is_svg: bool,
}

impl<'a> Element<'a> {
    /// Its start tag.
    #[inline]
    pub fn tag(self) -> Tag<'a> {
        self.document.tags.get(self.tag)
    }

    /// The place of its start tag among [`Document::tags`].
    pub fn tag_number(self) -> usize {
        self.tag as usize
    }

    /// Whether it only carries on a formatting tag that was left open, such as an `a` across paragraphs.
    pub fn is_repeat(self) -> bool {
        matches!(self.node().content, Content::Element { is_repeat: true, .. })
    }

    /// The text at its start, which is all of a script or a style sheet.
    pub fn text(self) -> &'a str {
        match self.node().first_child.map(|id| &self.document.nodes[id].content) {
            Some(Content::Text(text)) => text,
            _ => "",
        }
    }

    #[inline]
    pub(crate) fn node(self) -> &'a Node {
        &self.document.nodes[self.id]
    }

    /// The first element among `start` and the nodes that `step` leads to. There is none once the work is spent.
    #[inline]
    fn find(self, start: Option<NodeId>, step: fn(&Node) -> Option<NodeId>) -> Option<Self> {
        successors(start, |&id| step(&self.document.nodes[id]))
            .take_while(|_| self.document.work.spend(4))
            .find_map(|id| self.document.element(id))
    }

    pub(crate) fn parent(self) -> Option<Self> {
        self.find(self.node().parent, |_| None)
    }

    pub(crate) fn previous(self) -> Option<Self> {
        self.find(self.node().previous, |node| node.previous)
    }

    pub(crate) fn next(self) -> Option<Self> {
        self.find(self.node().next, |node| node.next)
    }

    pub(crate) fn first_child(self) -> Option<Self> {
        self.find(self.node().first_child, |node| node.next)
    }
}
