//! Reads a page's style sheets into rules, and finds the rules that may apply to a tag.

use std::hash::{BuildHasher, Hasher};
use std::ops::Range;

use cssparser::{
    AtRuleParser, CowRcStr, DeclarationParser, Parser, ParserState, QualifiedRuleParser,
    RuleBodyItemParser, RuleBodyParser, StyleSheetParser, match_ignore_ascii_case,
};
use foldhash::HashMap;
use selectors::context::{
    MatchingContext, MatchingForInvalidation, MatchingMode, NeedsSelectorFlags, QuirksMode,
    SelectorCaches,
};
use selectors::parser::{Component, ParseRelative, Selector, SelectorList};

use super::matching::Subject;
use super::selector::{Generated, Selectors};
use super::{Declarations, Parsed, conditions, invalid, parser, rest};
use crate::tree::{Element, Tag};
use crate::work::Work;

/// A longer list of selectors spends all of the page's work, since matching recurses for each of its parts.
const MAX_SELECTOR_BYTES: usize = 4 << 10;
/// The rank of the rules that are in no `@layer`.
const NO_LAYER: usize = usize::MAX;

/// One selector of a rule, with that rule's declarations.
pub(crate) struct Rule {
    selector: Selector<Selectors>,
    pub declarations: Range<usize>,
    layer: usize,
    /// An upper bound on the steps of matching it against one element.
    cost: usize,
}

impl Rule {
    /// The pseudo-element that it is about, if any.
    pub fn generated(&self) -> Option<Generated> {
        self.selector.pseudo_element().copied()
    }

    pub fn matches(&self, element: Element<'_>, caches: &mut SelectorCaches) -> bool {
        let mode = match self.selector.has_pseudo_element() {
            true => MatchingMode::ForStatelessPseudoElement,
            false => MatchingMode::Normal,
        };
        let quirks =
            if element.document.is_quirky { QuirksMode::Quirks } else { QuirksMode::NoQuirks };
        let (flags, invalidation) = (NeedsSelectorFlags::No, MatchingForInvalidation::No);
        let mut context = MatchingContext::new(mode, None, caches, quirks, flags, invalidation);
        let work = &element.document.work;
        work.spend(self.cost)
            && selectors::matching::matches_selector(
                &self.selector,
                0,
                None,
                Subject(element),
                &mut context,
            )
            && work.spend(self.declarations.len())
    }
}

/// The rules of all of a page's sheets.
#[derive(Default)]
pub(crate) struct Sheet {
    pub rules: Vec<Rule>,
    /// The rules by a hash of the ID, class or name that their last element must have.
    by_key: HashMap<u64, Vec<usize>>,
    layers: HashMap<String, usize>,
}

impl Sheet {
    /// Adds a sheet, if its `media` attribute holds.
    pub fn add<'a>(
        &mut self,
        css: &'a str,
        media: &str,
        declarations: &mut Declarations<'a>,
        work: &Work,
    ) {
        if conditions::media_matches(&mut parser(media)) {
            let mut reader =
                Reader { sheet: self, declarations, work, layer: NO_LAYER, parent: None };
            StyleSheetParser::new(&mut parser(css), &mut reader).for_each(drop);
        }
    }

    /// Adds the rules that may apply to a tag to `out`, the weakest first.
    pub fn candidates(&self, tag: Tag<'_>, work: &Work, out: &mut Vec<usize>) {
        if self.rules.is_empty() {
            return;
        }
        let classes = tag.get("class").unwrap_or_default().split_ascii_whitespace();
        let keys = classes.map(|class| ('.', class)).chain(tag.get("id").map(|id| ('#', id)));
        let start = out.len();
        for (kind, name) in keys.chain([('<', tag.name()), ('*', "")]) {
            let rules = self.by_key.get(&self.key(kind, name)).map_or(&[][..], Vec::as_slice);
            // They take memory and have to be sorted, so each costs more than a step.
            if work.spend(16 * rules.len()) {
                out.extend(rules);
            }
        }
        out[start..].sort_unstable_by_key(|&index| {
            let rule = &self.rules[index];
            (rule.layer, rule.selector.specificity(), index)
        });
    }

    /// Case does not count, since with quirks it does not count in matching.
    fn key(&self, kind: char, name: &str) -> u64 {
        let mut hasher = self.by_key.hasher().build_hasher();
        hasher.write_u32(kind.into());
        name.bytes().for_each(|byte| hasher.write_u8(byte.to_ascii_lowercase()));
        hasher.finish()
    }

    fn push(&mut self, rule: Rule) {
        let mut parts = rule.selector.iter();
        match rule.generated() {
            Some(Generated::Other) => return,
            Some(_) => _ = (parts.by_ref().count(), parts.next_sequence()),
            None => {}
        }
        let keys = parts.filter_map(|part| match part {
            Component::ID(id) => Some(('#', &*id.0)),
            Component::Class(class) => Some(('.', &*class.0)),
            Component::LocalName(name) => Some(('<', &*name.lower_name.0)),
            _ => None,
        });
        // The order of the characters happens to be that of the most telling key.
        let (kind, name) = keys.min().unwrap_or(('*', ""));
        self.by_key.entry(self.key(kind, name)).or_default().push(self.rules.len());
        self.rules.push(rule);
    }

    fn layer(&mut self, name: &str) -> usize {
        let next = self.layers.len();
        let name = if name.is_empty() { next.to_string() } else { name.to_owned() };
        *self.layers.entry(name).or_insert(next)
    }
}

/// The selectors of a style rule, with those of the rules around it filled in.
#[derive(Clone)]
struct Scope {
    selectors: SelectorList<Selectors>,
    /// Their length if they were written out.
    bytes: usize,
}

struct Reader<'r, 'a> {
    sheet: &'r mut Sheet,
    declarations: &'r mut Declarations<'a>,
    work: &'r Work,
    layer: usize,
    /// The style rule that we are in.
    parent: Option<Scope>,
}

impl<'a> Reader<'_, 'a> {
    /// Reads the declarations and nested rules of a block within a style rule.
    fn read_body(&mut self, input: &mut Parser<'a>) {
        let mut first = self.declarations.len();
        let mut items = RuleBodyParser::new(input, self);
        loop {
            let before = items.parser.declarations.len();
            let item = items.next();
            if let None | Some(Ok(Item::Rule)) = item {
                items.parser.add_rules(first..before);
                first = items.parser.declarations.len();
            }
            if item.is_none() {
                return;
            }
        }
    }

    fn add_rules(&mut self, declarations: Range<usize>) {
        let Some(Scope { selectors, bytes }) = &self.parent else { return };
        if !declarations.is_empty() && self.work.spend(64 * selectors.len()) {
            for selector in selectors.slice() {
                let (declarations, cost) = (declarations.clone(), 8 + bytes / selectors.len() / 4);
                self.sheet.push(Rule {
                    selector: selector.clone(),
                    declarations,
                    layer: self.layer,
                    cost,
                });
            }
        }
    }
}

enum Item {
    Declaration,
    Rule,
}

impl<'a> QualifiedRuleParser<'a> for Reader<'_, 'a> {
    type Prelude = Scope;
    type QualifiedRule = Item;
    type Error = ();

    fn parse_prelude(&mut self, input: &mut Parser<'a>) -> Parsed<Scope> {
        let start = input.position();
        let relative =
            if self.parent.is_some() { ParseRelative::ForNesting } else { ParseRelative::No };
        let Ok(mut selectors) = SelectorList::parse(&Selectors, input, relative) else {
            return invalid();
        };
        let text = input.slice_from(start);
        let uses = text.matches('&').count() + selectors.len();
        let bytes = text.len() + self.parent.as_ref().map_or(0, |parent| uses * parent.bytes);
        if !self.work.spend(if bytes > MAX_SELECTOR_BYTES { usize::MAX } else { bytes }) {
            return invalid();
        }
        if let Some(parent) = &self.parent {
            selectors = selectors.replace_parent_selector(&parent.selectors);
        }
        Ok(Scope { selectors, bytes })
    }

    fn parse_block(
        &mut self,
        scope: Scope,
        _: &ParserState,
        input: &mut Parser<'a>,
    ) -> Parsed<Item> {
        let outer = self.parent.replace(scope);
        self.read_body(input);
        self.parent = outer;
        Ok(Item::Rule)
    }
}

impl<'a> AtRuleParser<'a> for Reader<'_, 'a> {
    /// The layer of the rules inside. A rule whose condition fails is an error, and so is skipped.
    type Prelude = usize;
    type AtRule = Item;
    type Error = ();

    fn parse_prelude(&mut self, name: CowRcStr<'a>, input: &mut Parser<'a>) -> Parsed<usize> {
        match_ignore_ascii_case! { &name,
            "media" if conditions::media_matches(input) => Ok(self.layer),
            "supports" if conditions::is_supported(input) => Ok(self.layer),
            "layer" => {
                let layers = rest(input).split(',').map(|name| self.sheet.layer(name.trim_ascii()));
                Ok(layers.max().unwrap_or(self.layer))
            },
            _ => invalid(),
        }
    }

    fn parse_block(
        &mut self,
        layer: usize,
        _: &ParserState,
        input: &mut Parser<'a>,
    ) -> Parsed<Item> {
        let outer = std::mem::replace(&mut self.layer, layer);
        match self.parent {
            Some(_) => self.read_body(input),
            None => RuleBodyParser::new(input, self).for_each(drop),
        }
        self.layer = outer;
        Ok(Item::Rule)
    }
}

impl<'a> DeclarationParser<'a> for Reader<'_, 'a> {
    type Declaration = Item;
    type Error = ();

    fn parse_value(
        &mut self,
        name: CowRcStr<'a>,
        input: &mut Parser<'a>,
        _: &ParserState,
    ) -> Parsed<Item> {
        let start = input.position();
        if self.declarations.add(name, input).is_err() {
            rest(input);
            // As in `a:hover { ... }`. On an error, the library reads it again as a nested rule.
            if input.slice_from(start).contains('{') {
                self.work.spend(input.slice_from(start).len());
                return invalid();
            }
        }
        Ok(Item::Declaration)
    }
}

impl<'a> RuleBodyItemParser<'a, Item, ()> for Reader<'_, 'a> {
    fn parse_declarations(&self) -> bool {
        self.parent.is_some() && !self.work.is_spent()
    }

    fn parse_qualified(&self) -> bool {
        !self.work.is_spent()
    }
}
