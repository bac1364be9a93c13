//! Hands html5gum's tokens to a page, without allocating for each one.

use std::convert::Infallible;

use html5gum::{Emitter, Error, State, Tokenizer};

use super::page::Page;
use super::tag::Tag;
use crate::body::Body;

/// Adds what an HTML part holds to the body.
pub fn read(html: &str, body: &mut Body) {
    body.expect_markup(html.len());
    let mut page = Page::new(body);
    let relay = Relay {
        page: &mut page,
        tag: Tag { bytes: Vec::with_capacity(1024), names: Vec::with_capacity(16) },
        is_end: false,
        raw_name: Vec::new(),
    };
    let Ok(()) = Tokenizer::new_with_emitter(html, relay).finish();
    page.finish();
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
