//! The nodes of a tree, in one list.

use std::num::NonZeroU32;
use std::ops::{Index, IndexMut};

use html5ever::tendril::StrTendril;

use super::tags::TagId;

/// A node's place in the list, from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct NodeId(NonZeroU32);

impl NodeId {
    pub const ROOT: Self = Self(NonZeroU32::MIN);
}

#[derive(Debug)]
pub(crate) enum Content {
    Root,
    /// It is a repeat if it stands for a formatting tag that was left open.
    Element {
        tag: TagId,
        is_svg: bool,
        is_repeat: bool,
    },
    Text(StrTendril),
    Comment,
}

#[derive(Debug)]
pub(crate) struct Node {
    pub content: Content,
    pub parent: Option<NodeId>,
    pub previous: Option<NodeId>,
    pub next: Option<NodeId>,
    pub first_child: Option<NodeId>,
    last_child: Option<NodeId>,
    /// How many elements were open when it was inserted.
    pub depth: u32,
}

#[derive(Debug)]
pub(crate) struct Nodes(Vec<Node>);

impl Nodes {
    pub fn with_capacity(capacity: usize) -> Self {
        let mut nodes = Self(Vec::with_capacity(capacity));
        nodes.add(Content::Root);
        nodes
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Adds a node that is not yet in the tree.
    #[inline]
    pub fn add(&mut self, content: Content) -> NodeId {
        let id = NodeId(NonZeroU32::MIN.saturating_add(self.0.len() as u32));
        self.0.push(Node {
            content,
            parent: None,
            previous: None,
            next: None,
            first_child: None,
            last_child: None,
            depth: 0,
        });
        id
    }

    /// Makes a node the child of `parent` that comes before `next`, or its last one.
    #[inline]
    pub fn insert(&mut self, id: NodeId, parent: NodeId, next: Option<NodeId>) {
        self.detach(id);
        let previous = match next {
            Some(next) => self[next].previous.replace(id),
            None => self[parent].last_child.replace(id),
        };
        match previous {
            Some(previous) => self[previous].next = Some(id),
            None => self[parent].first_child = Some(id),
        }
        let depth = self[parent].depth + 1;
        let node = &mut self[id];
        (node.parent, node.previous, node.next, node.depth) = (Some(parent), previous, next, depth);
    }

    #[inline]
    pub fn detach(&mut self, id: NodeId) {
        let node = &mut self[id];
        let Some(parent) = node.parent.take() else { return };
        let (previous, next) = (node.previous.take(), node.next.take());
        match previous {
            Some(previous) => self[previous].next = next,
            None => self[parent].first_child = next,
        }
        match next {
            Some(next) => self[next].previous = previous,
            None => self[parent].last_child = previous,
        }
    }
}

impl Index<NodeId> for Nodes {
    type Output = Node;

    #[inline]
    fn index(&self, id: NodeId) -> &Node {
        &self.0[id.0.get() as usize - 1]
    }
}

impl IndexMut<NodeId> for Nodes {
    #[inline]
    fn index_mut(&mut self, id: NodeId) -> &mut Node {
        &mut self.0[id.0.get() as usize - 1]
    }
}
