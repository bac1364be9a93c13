//! Hands html5gum's tokens to html5ever's tree builder. html5ever's own tokenizer allocates for each attribute.

use std::convert::Infallible;
use std::mem;

use html5ever::tendril::StrTendril;
use html5ever::tokenizer::states::RawKind;
use html5ever::tokenizer::{Doctype, Tag, TagKind, Token, TokenSink, TokenSinkResult};
use html5ever::tree_builder::{TreeBuilder, TreeBuilderOpts};
use html5ever::{LocalName, local_name};
use html5gum::{Emitter, Error, State, Tokenizer};

use super::document::Syntax;
use super::nodes::{Content, NodeId};
use super::sink::{Handle, Sink, stand_in};
use super::tags::RawTag;

/// Past this many nodes, or when the work is spent, tags no longer nest: each holds only the text after it.
const MAX_NESTED_NODES: usize = 100_000;
/// Past this many nodes, only text is kept.
const MAX_NODES: usize = 200_000;

/// Builds a page's tree, and says whether that stayed within the limits.
pub(super) fn build(html: &str, syntax: Syntax) -> (Sink, bool) {
    let options = TreeBuilderOpts { scripting_enabled: false, ..TreeBuilderOpts::default() };
    let mut relay = Relay {
        builder: TreeBuilder::new(Sink::for_page(html.len()), options),
        syntax,
        text: Vec::with_capacity(256),
        tag: RawTag { bytes: Vec::with_capacity(1024), names: Vec::with_capacity(16) },
        kind: TagKind::StartTag,
        is_self_closing: false,
        doctype: Default::default(),
        raw_name: Vec::new(),
        is_between_cells: false,
        flat_parent: None,
    };
    let Ok(()) = Tokenizer::new_with_emitter(html, &mut relay).finish();
    (relay.builder.sink, relay.flat_parent.is_none())
}

struct Relay {
    builder: TreeBuilder<Handle, Sink>,
    syntax: Syntax,
    text: Vec<u8>,
    tag: RawTag,
    kind: TagKind,
    is_self_closing: bool,
    /// The doctype's name, public identifier and system identifier.
    doctype: [Option<Vec<u8>>; 3],
    /// The element whose end tag ends the raw text that we are in.
    raw_name: Vec<u8>,
    /// Whether the last tag was one of a table's own. White space after it shows nothing, and there is much.
    is_between_cells: bool,
    /// Where text goes, once a limit has been passed.
    flat_parent: Option<NodeId>,
}

impl Relay {
    fn init_tag(&mut self, kind: TagKind) {
        self.tag.clear();
        (self.kind, self.is_self_closing) = (kind, false);
    }

    fn process(&mut self, token: Token) -> Option<State> {
        match self.builder.process_token(token, 1) {
            TokenSinkResult::Plaintext => Some(State::PlainText),
            TokenSinkResult::RawData(RawKind::Rcdata) => Some(State::RcData),
            TokenSinkResult::RawData(RawKind::Rawtext) => Some(State::RawText),
            TokenSinkResult::RawData(_) => Some(State::ScriptData),
            _ => None,
        }
    }

    fn flush_text(&mut self) {
        if self.text.is_empty() {
            return;
        }
        let is_blank = self.text.iter().all(u8::is_ascii_whitespace);
        if !is_blank && memchr::memchr(0, &self.text).is_some() {
            self.text.retain(|&byte| byte != 0);
        }
        if !(is_blank && self.is_between_cells) {
            let text = if is_blank {
                " "
            } else {
                simdutf8::basic::from_utf8(&self.text).unwrap_or_default()
            };
            let text = StrTendril::from_slice(text);
            match self.flat_parent {
                None => _ = self.process(Token::CharacterTokens(text)),
                Some(parent) => _ = self.add_flat(Content::Text(text), parent),
            }
        }
        self.text.clear();
    }

    fn add_flat(&self, content: Content, parent: NodeId) -> NodeId {
        let nodes = &mut *self.builder.sink.nodes.borrow_mut();
        let id = nodes.add(content);
        nodes.insert(id, parent, None);
        id
    }

    fn nest_tag(&mut self) -> Option<State> {
        let sink = &self.builder.sink;
        let start =
            (self.kind == TagKind::StartTag).then(|| sink.tags.borrow_mut().intern(&self.tag));
        let name = start
            .map_or_else(|| self.tag.local_name(), |id| sink.tags.borrow().get(id).name.clone());
        let attrs = start.filter(|_| is_formatting(&name)).map(stand_in).unwrap_or_default();
        if !attrs.is_empty() {
            // The builder compares it with each open one, and the sink hears nothing of that.
            sink.work.spend(8 * sink.depth.get() as usize);
        }
        sink.current.set(start);
        sink.had_error.set(false);
        let is_table_part = is_table_part(&name);
        let (kind, self_closing) = (self.kind, self.is_self_closing);
        let tag = Tag { kind, name, self_closing, attrs, had_duplicate_attributes: false };
        let closes_at_once = self_closing && self.syntax == Syntax::HtmlOrXml;
        let end = closes_at_once.then(|| Tag { kind: TagKind::EndTag, ..tag.clone() });
        let state = self.process(Token::TagToken(tag));
        self.builder.sink.current.set(None);
        self.is_between_cells = is_table_part && !self.builder.sink.had_error.get();
        match end {
            Some(end) if state.is_some() => self.process(Token::TagToken(end)),
            _ => state,
        }
    }

    fn add_flat_tag(&mut self) -> Option<State> {
        (self.flat_parent, self.is_between_cells) = (Some(NodeId::ROOT), false);
        if self.kind == TagKind::EndTag {
            return None;
        }
        let tag = self.builder.sink.tags.borrow_mut().intern(&self.tag);
        self.flat_parent = Some(
            self.add_flat(Content::Element { tag, is_svg: false, is_repeat: false }, NodeId::ROOT),
        );
        match self.tag.name() {
            b"style" => Some(State::RawText),
            b"script" => Some(State::ScriptData),
            _ => None,
        }
    }

    fn push_doctype(&mut self, part: usize, bytes: &[u8]) {
        self.doctype[part].get_or_insert_default().extend_from_slice(bytes);
    }
}

#[rustfmt::skip]
fn is_formatting(name: &LocalName) -> bool {
    matches!(*name, local_name!("font") | local_name!("b") | local_name!("i") | local_name!("u")
        | local_name!("strong") | local_name!("em") | local_name!("big") | local_name!("small")
        | local_name!("s") | local_name!("strike") | local_name!("tt") | local_name!("code")
        | local_name!("nobr") | local_name!("a"))
}

fn is_table_part(name: &LocalName) -> bool {
    matches!(
        *name,
        local_name!("td") | local_name!("tr") | local_name!("tbody") | local_name!("th")
    )
}

impl Emitter for &mut Relay {
    type Token = Infallible;

    fn emit_string(&mut self, text: &[u8]) {
        self.text.extend_from_slice(text);
    }

    fn init_start_tag(&mut self) {
        self.init_tag(TagKind::StartTag);
    }

    fn init_end_tag(&mut self) {
        self.init_tag(TagKind::EndTag);
    }

    fn push_tag_name(&mut self, bytes: &[u8]) {
        self.tag.bytes.extend_from_slice(bytes);
    }

    fn init_attribute(&mut self) {
        self.tag.start_attribute();
    }

    fn push_attribute_name(&mut self, bytes: &[u8]) {
        self.tag.extend_attribute_name(bytes);
    }

    fn push_attribute_value(&mut self, bytes: &[u8]) {
        self.tag.bytes.extend_from_slice(bytes);
    }

    fn set_self_closing(&mut self) {
        self.is_self_closing = true;
    }

    fn emit_current_tag(&mut self) -> Option<State> {
        let nodes = self.builder.sink.nodes.borrow().len();
        if nodes >= MAX_NODES {
            self.flat_parent = Some(NodeId::ROOT);
            self.text.push(b' ');
            return None;
        }
        self.flush_text();
        let state = match nodes < MAX_NESTED_NODES && !self.builder.sink.work.is_spent() {
            true => self.nest_tag(),
            false => self.add_flat_tag(),
        };
        if state.is_some() {
            self.tag.name().clone_into(&mut self.raw_name);
        }
        state
    }

    fn current_is_appropriate_end_tag_token(&mut self) -> bool {
        self.kind == TagKind::EndTag && self.tag.name() == self.raw_name
    }

    fn adjusted_current_node_present_but_not_in_html_namespace(&mut self) -> bool {
        self.builder.adjusted_current_node_present_but_not_in_html_namespace()
    }

    fn emit_current_comment(&mut self) {
        let sink = &self.builder.sink;
        let has_room = sink.nodes.borrow().len() < MAX_NESTED_NODES && !sink.work.is_spent();
        if has_room && self.flat_parent.is_none() {
            self.flush_text();
            self.process(Token::CommentToken(StrTendril::new()));
        }
    }

    fn emit_current_processing_instruction(&mut self) {
        self.emit_current_comment();
    }

    fn push_doctype_name(&mut self, bytes: &[u8]) {
        self.push_doctype(0, bytes);
    }

    fn set_doctype_public_identifier(&mut self, bytes: &[u8]) {
        self.push_doctype(1, bytes);
    }

    fn push_doctype_public_identifier(&mut self, bytes: &[u8]) {
        self.push_doctype(1, bytes);
    }

    fn set_doctype_system_identifier(&mut self, bytes: &[u8]) {
        self.push_doctype(2, bytes);
    }

    fn push_doctype_system_identifier(&mut self, bytes: &[u8]) {
        self.push_doctype(2, bytes);
    }

    /// Only the name `html` stands for a page without quirks.
    fn set_force_quirks(&mut self) {
        self.push_doctype(0, b"?");
    }

    fn emit_current_doctype(&mut self) {
        let [name, public_id, system_id] = mem::take(&mut self.doctype)
            .map(|part| Some(StrTendril::from_slice(str::from_utf8(&part?).ok()?)));
        // After text, a doctype has no effect.
        if self.text.iter().all(u8::is_ascii_whitespace) && self.flat_parent.is_none() {
            let doctype = Doctype { name, public_id, system_id, force_quirks: false };
            self.process(Token::DoctypeToken(doctype));
        }
    }

    fn emit_eof(&mut self) {
        self.flush_text();
        self.process(Token::EOFToken);
    }

    fn should_emit_errors(&mut self) -> bool {
        false
    }

    fn pop_token(&mut self) -> Option<Infallible> {
        None
    }

    fn set_last_start_tag(&mut self, _: Option<&[u8]>) {}
    fn emit_error(&mut self, _: Error) {}
    fn init_comment(&mut self) {}
    fn push_comment(&mut self, _: &[u8]) {}
    fn init_doctype(&mut self) {}
    fn init_processing_instruction(&mut self) {}
    fn push_processing_instruction_target(&mut self, _: &[u8]) {}
    fn push_processing_instruction_data(&mut self, _: &[u8]) {}
}
