//! Walks a page from top to bottom, and says how each element and each piece of text looks.

use std::iter::successors;

use crate::cascade::Cascade;
use crate::css::{Display, Generated, generated_text};
use crate::defaults;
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
    pub breaks_line: bool,
    /// Whether nothing of it shows, not even a picture.
    pub is_out_of_sight: bool,
}

/// An element whose content is being walked.
struct Open<'a> {
    element: Element<'a>,
    style: Style,
    layout: Layout,
    content: Shown,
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
        let is_applied = |sheet: &Element<'_>| {
            let kind = sheet.tag().get("type").unwrap_or_default();
            let mut ancestors = successors(sheet.parent(), |element| element.parent());
            (kind.is_empty() || kind.eq_ignore_ascii_case("text/css"))
                && ancestors.all(|ancestor| ancestor.tag().name() != "template")
        };
        let sheets = self.sheets().filter(is_applied);
        let sheets =
            sheets.map(|sheet| (sheet.text(), sheet.tag().get("media").unwrap_or_default()));
        let mut walk = Walk { cascade: Cascade::new(self, sheets), open: Vec::with_capacity(64) };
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
        on(match (&node.content, self.open.last()) {
            (Content::Text(text), None) => Event::Text(text, Sight::Seen),
            (Content::Text(text), Some(parent)) if parent.content == Shown::All => {
                Event::Text(text, parent.style.sight())
            }
            (Content::Text(text), _) => Event::Text(text, Sight::Gone),
            _ => Event::Comment,
        });
        node.next
    }

    fn open_element(&mut self, element: Element<'a>, on: &mut impl FnMut(Event<'a, '_>)) {
        let (tag, outer_variables) = (element.tag(), self.cascade.variables.0.len());
        let style = match self.open.last() {
            Some(Open { content: Shown::Nothing, .. }) => Style::NOT_DISPLAYED,
            Some(Open { content: Shown::Summary, .. }) if tag.name() != "summary" => {
                Style::NOT_DISPLAYED
            }
            parent => {
                let parent = parent.map_or(&Style::INITIAL, |parent| &parent.style);
                parent.of_child(tag.name(), self.cascade.specify(element, None))
            }
        };
        let content = match tag.name() {
            _ if style.skips_content || defaults::replaces_content(tag) => Shown::Nothing,
            "details" if tag.get("open").is_none() => Shown::Summary,
            "text" | "tspan" | "textpath" | "foreignobject" | "a" => Shown::All,
            _ if element.is_svg => Shown::Elements,
            _ => Shown::All,
        };
        let is_out_of_sight = style.is_out_of_sight();
        let is_block = matches!(style.display, Display::Block | Display::Flex | Display::Table);
        let is_aside = style.is_out_of_flow && style.sight() == Sight::Gone;
        let layout = Layout { breaks_line: is_block && !is_aside, is_out_of_sight };
        on(Event::Open(element, layout));
        let open = Open { element, style, layout, content, outer_variables };
        if tag.name() == "input" {
            let has_label = !tag.get("type").is_some_and(|kind| {
                ["checkbox", "radio", "password", "image"]
                    .iter()
                    .any(|other| kind.eq_ignore_ascii_case(other))
            });
            let label = tag.get("value").or(tag.get("placeholder"));
            label
                .filter(|_| has_label && !is_out_of_sight)
                .into_iter()
                .for_each(|label| on(Event::Text(label, style.sight())));
        }
        self.generate(&open, Generated::Before, on);
        self.open.push(open);
    }

    /// Ends the innermost open element, and returns it.
    fn leave(&mut self, on: &mut impl FnMut(Event<'a, '_>)) -> Option<Element<'a>> {
        let open = self.open.pop()?;
        self.generate(&open, Generated::After, on);
        self.cascade.variables.0.truncate(open.outer_variables);
        on(Event::Close(open.layout));
        Some(open.element)
    }

    /// Reports the text that a style sheet puts before or after an element's content.
    fn generate(&mut self, open: &Open<'a>, which: Generated, on: &mut impl FnMut(Event<'a, '_>)) {
        if !self.cascade.generates_text || open.content != Shown::All {
            return;
        }
        let (variables, work) = (self.cascade.variables.0.len(), &open.element.document.work);
        let values = self.cascade.specify(open.element, Some(which));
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
