//! Walks a page from top to bottom, and says how each element and each piece of text looks.

use crate::cascade::Cascade;
use crate::css::{Generated, KeyFilter, generated_text};
use crate::defaults;
use crate::overflow::{Flow, Frame};
use crate::tree::{Content, Document, Element, NodeId};
use crate::visibility::{Sight, Style};

/// What comes next in a page.
#[derive(Clone, Copy, Debug)]
pub enum Event<'a, 'text> {
    /// An element starts.
    Open(Element<'a>, Layout),
    /// The innermost open element ends.
    Close(Layout),
    /// Text, with its white space as in the source. That of scripts and style sheets is left out.
    Text(&'text str, Sight),
    /// A comment.
    Comment,
}

/// How an element stands in its page.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    /// Whether it parts the words before and after it. `vi<b>agra</b>` is one word to its reader.
    pub parts_words: bool,
    /// Whether nothing of it shows, not even a picture.
    pub is_out_of_sight: bool,
}

/// An element whose content is being walked.
struct Open<'a> {
    element: Element<'a>,
    style: Style,
    layout: Layout,
    content: Shown,
    frame: Frame,
    /// Its own keys and its ancestors'.
    keys: KeyFilter,
    /// How many custom properties were set outside it.
    outer_variables: usize,
}

/// Which of an element's children are shown.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Shown {
    All,
    Nothing,
    /// As in a `details` element that is closed.
    Summary,
    /// As in a shape of SVG, which shows no text of its own.
    Elements,
}

impl Document {
    /// Calls `on` for everything in the page, in order.
    pub fn render<'a>(&'a self, mut on: impl FnMut(Event<'a, '_>)) {
        let mut walk = Walk {
            cascade: Cascade::new(self),
            flow: Flow::default(),
            open: Vec::with_capacity(32),
        };
        let mut next = self.nodes[NodeId::ROOT].first_child;
        loop {
            next = match next {
                Some(id) => walk.enter(self, id, &mut on),
                None => match walk.leave(&mut on) {
                    Some(element) => element.node().next,
                    None => return,
                },
            };
        }
    }
}

struct Walk<'a> {
    cascade: Cascade<'a>,
    flow: Flow,
    open: Vec<Open<'a>>,
}

impl<'a> Walk<'a> {
    /// Reports a node, and returns the one to enter next, unless its parent ends first.
    fn enter(
        &mut self,
        document: &'a Document,
        id: NodeId,
        on: &mut impl FnMut(Event<'a, '_>),
    ) -> Option<NodeId> {
        let node = &document.nodes[id];
        if let Some(element) = document.element(id) {
            self.open_element(element, on);
            let is_code = matches!(element.tag().name(), "style" | "script");
            return node.first_child.filter(|_| !is_code);
        }
        match (&node.content, self.open.last()) {
            (Content::Text(text), None) => on(Event::Text(text, Sight::Seen)),
            (Content::Text(text), Some(Open { content: Shown::All, style, .. })) => {
                let sight = style.sight();
                let length = if sight == Sight::Gone {
                    0
                } else {
                    self.flow.place(text, style.size_in_flow())
                };
                let (shown, cut_off) = text.split_at(length);
                let pieces = [(shown, sight), (cut_off, Sight::Gone)]
                    .into_iter()
                    .filter(|(text, _)| !text.is_empty());
                pieces.for_each(|(text, sight)| on(Event::Text(text, sight)));
            }
            (Content::Text(text), _) => on(Event::Text(text, Sight::Gone)),
            _ => on(Event::Comment),
        }
        node.next
    }

    fn open_element(&mut self, element: Element<'a>, on: &mut impl FnMut(Event<'a, '_>)) {
        let (tag, outer_variables) = (element.tag(), self.cascade.variables.0.len());
        let (name, parent) = (tag.name(), self.open.last());
        let ancestors = parent.map(|parent| parent.keys).unwrap_or_default();
        let (style, keys) = match parent.map(|parent| parent.content) {
            Some(Shown::Nothing) => (Style::NOT_DISPLAYED, ancestors),
            Some(Shown::Summary) if name != "summary" => (Style::NOT_DISPLAYED, ancestors),
            _ => {
                let values = self.cascade.specify(element, None, ancestors);
                (
                    parent.map_or(&Style::INITIAL, |parent| &parent.style).of_child(name, values),
                    values.keys,
                )
            }
        };
        let content = match name {
            _ if style.skips_content || defaults::replaces_content(name) => Shown::Nothing,
            "details" if tag.get("open").is_none() => Shown::Summary,
            "text" | "tspan" | "textpath" | "foreignobject" | "a" => Shown::All,
            _ if element.is_svg => Shown::Elements,
            _ => Shown::All,
        };
        let is_aside = style.is_out_of_flow && style.sight() == Sight::Gone;
        let layout = Layout {
            parts_words: style.parts_words && !is_aside,
            is_out_of_sight: style.is_out_of_sight(),
        };
        on(Event::Open(element, layout));
        match name {
            "br" if style.shape.is_block => self.flow.break_line(style.size_in_flow()),
            "input"
                if !layout.is_out_of_sight
                    && let Some(label) = defaults::label_of_input(tag) =>
            {
                on(Event::Text(label, style.sight()));
            }
            _ => {}
        }
        let open = Open {
            element,
            style,
            layout,
            content,
            frame: self.flow.open(style.shape),
            keys,
            outer_variables,
        };
        self.generate(&open, Generated::Before, on);
        self.open.push(open);
    }

    /// Ends the innermost open element, and returns it.
    fn leave(&mut self, on: &mut impl FnMut(Event<'a, '_>)) -> Option<Element<'a>> {
        let open = self.open.pop()?;
        self.generate(&open, Generated::After, on);
        self.cascade.variables.0.truncate(open.outer_variables);
        self.flow.close(open.frame);
        on(Event::Close(open.layout));
        Some(open.element)
    }

    /// Reports the text that a style sheet puts before or after an element's content.
    fn generate(&mut self, open: &Open<'a>, which: Generated, on: &mut impl FnMut(Event<'a, '_>)) {
        if !self.cascade.generates_text || open.content != Shown::All {
            return;
        }
        let (variables, work) = (self.cascade.variables.0.len(), &open.element.document.work);
        let values = self.cascade.specify(open.element, Some(which), open.keys);
        if let Some(content) = values.content.filter(|content| work.spend(content.len())) {
            let attribute = |name: &str| {
                let tag = open.element.tag();
                tag.get(name).filter(|value| work.spend(tag.attributes().len() + 8 * value.len()))
            };
            on(Event::Text(
                &generated_text(content, attribute),
                open.style.of_child("", values).sight(),
            ));
        }
        self.cascade.variables.0.truncate(variables);
    }
}
