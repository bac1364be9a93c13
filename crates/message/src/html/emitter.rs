//! Hands html5gum's tokens to a page, without allocating for each one.

use std::convert::Infallible;

use html5gum::{Emitter, Error, State, Tokenizer};

use super::Page;

/// Later attributes of a tag are ignored.
const MAX_ATTRIBUTES: usize = 64;

pub(super) fn tokenize(html: &str, page: &mut Page<'_>) {
    let relay = Relay {
        page,
        tag: Tag { bytes: Vec::with_capacity(1024), names: Vec::with_capacity(16) },
        is_end: false,
        raw_name: Vec::new(),
    };
    let Ok(()) = Tokenizer::new_with_emitter(html, relay).finish();
}

/// A tag's name, then each attribute's name and value, end to end.
pub(super) struct Tag {
    bytes: Vec<u8>,
    /// Where each attribute's name starts and ends.
    names: Vec<(usize, usize)>,
}

impl Tag {
    fn start_of(&self, attribute: usize) -> usize {
        self.names.get(attribute).map_or(self.bytes.len(), |&(start, _)| start)
    }

    pub fn name(&self) -> &[u8] {
        &self.bytes[..self.start_of(0)]
    }

    pub fn attributes(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        self.names.iter().take(MAX_ATTRIBUTES).enumerate().map(|(index, &(start, end))| {
            (&self.bytes[start..end], &self.bytes[end..self.start_of(index + 1)])
        })
    }

    /// An attribute's value, or nothing.
    pub fn get(&self, wanted: &[u8]) -> &[u8] {
        self.attributes().find(|&(name, _)| name == wanted).map_or(&[], |(_, value)| value)
    }
}

struct Relay<'a, 'b> {
    page: &'a mut Page<'b>,
    tag: Tag,
    is_end: bool,
    /// The element whose end tag ends the raw text that we are in.
    raw_name: Vec<u8>,
}

impl Relay<'_, '_> {
    fn init_tag(&mut self, is_end: bool) {
        self.tag.bytes.clear();
        self.tag.names.clear();
        self.is_end = is_end;
    }
}

impl Emitter for Relay<'_, '_> {
    type Token = Infallible;

    fn emit_string(&mut self, text: &[u8]) {
        self.page.on_text(text);
    }

    fn init_start_tag(&mut self) {
        self.init_tag(false);
    }

    fn init_end_tag(&mut self) {
        self.init_tag(true);
    }

    fn push_tag_name(&mut self, bytes: &[u8]) {
        self.tag.bytes.extend_from_slice(bytes);
    }

    fn init_attribute(&mut self) {
        self.tag.names.push((self.tag.bytes.len(), self.tag.bytes.len()));
    }

    fn push_attribute_name(&mut self, bytes: &[u8]) {
        self.tag.bytes.extend_from_slice(bytes);
        if let Some((_, end)) = self.tag.names.last_mut() {
            *end = self.tag.bytes.len();
        }
    }

    fn push_attribute_value(&mut self, bytes: &[u8]) {
        self.tag.bytes.extend_from_slice(bytes);
    }

    fn emit_current_tag(&mut self) -> Option<State> {
        let name = self.tag.name();
        if self.is_end {
            self.page.on_end(name);
            return None;
        }
        self.page.on_start(&self.tag);
        let state = match name {
            b"style" => State::RawText,
            b"script" => State::ScriptData,
            _ => return None,
        };
        name.clone_into(&mut self.raw_name);
        Some(state)
    }

    fn current_is_appropriate_end_tag_token(&mut self) -> bool {
        self.is_end && self.tag.name() == self.raw_name
    }

    fn emit_current_comment(&mut self) {
        self.page.on_comment();
    }

    fn should_emit_errors(&mut self) -> bool {
        false
    }

    fn pop_token(&mut self) -> Option<Infallible> {
        None
    }

    fn set_last_start_tag(&mut self, _: Option<&[u8]>) {}
    fn emit_eof(&mut self) {}
    fn emit_error(&mut self, _: Error) {}
    fn set_self_closing(&mut self) {}
    fn init_comment(&mut self) {}
    fn push_comment(&mut self, _: &[u8]) {}
    fn init_doctype(&mut self) {}
    fn emit_current_doctype(&mut self) {}
    fn set_force_quirks(&mut self) {}
    fn push_doctype_name(&mut self, _: &[u8]) {}
    fn set_doctype_public_identifier(&mut self, _: &[u8]) {}
    fn set_doctype_system_identifier(&mut self, _: &[u8]) {}
    fn push_doctype_public_identifier(&mut self, _: &[u8]) {}
    fn push_doctype_system_identifier(&mut self, _: &[u8]) {}
    fn init_processing_instruction(&mut self) {}
    fn emit_current_processing_instruction(&mut self) {}
    fn push_processing_instruction_target(&mut self, _: &[u8]) {}
    fn push_processing_instruction_data(&mut self, _: &[u8]) {}
}
