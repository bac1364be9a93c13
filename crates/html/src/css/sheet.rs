//! Reads a page's style sheets into rules.

use std::iter::successors;
use std::ops::Range;

use cssparser::{
    AtRuleParser, CowRcStr, DeclarationParser, Parser, ParserState, QualifiedRuleParser,
    RuleBodyItemParser, RuleBodyParser, StyleSheetParser, match_ignore_ascii_case,
};
use foldhash::HashMap;
use selectors::parser::{ParseRelative, SelectorList};

use super::rules::Rules;
use super::selector::Selectors;
use super::{Declarations, Parsed, conditions, invalid, parser, rest};
use crate::tree::{Document, Element};
use crate::work::Work;

/// A longer list of selectors spends all of the page's work, since matching recurses for each of its parts.
const MAX_SELECTOR_BYTES: usize = 4 << 10;
/// The rank of the rules that are in no `@layer`.
const NO_LAYER: usize = usize::MAX;

/// The rules of all the sheets that apply to a page.
pub(crate) fn read_sheets<'a>(
    document: &'a Document,
    declarations: &mut Declarations<'a>,
) -> Rules {
    let sheets: Vec<_> = document.sheets().filter(|&sheet| applies(sheet)).collect();
    if sheets.is_empty() {
        return Rules::default();
    }
    let (rules, work) = (Rules::for_page(document), &document.work);
    let mut reader = Reader {
        rules,
        declarations,
        work,
        layers: HashMap::default(),
        layer: NO_LAYER,
        parent: None,
    };
    for sheet in sheets {
        StyleSheetParser::new(&mut parser(sheet.text()), &mut reader).for_each(drop);
    }
    reader.rules
}

fn applies(sheet: Element<'_>) -> bool {
    let [kind, media] = ["type", "media"].map(|name| sheet.tag().get(name).unwrap_or_default());
    let mut ancestors = successors(sheet.parent(), |element| element.parent());
    (kind.is_empty() || kind.eq_ignore_ascii_case("text/css"))
        && conditions::media_matches(&mut parser(media))
        && ancestors.all(|ancestor| ancestor.tag().name() != "template")
}

/// The selectors of a style rule, with those of the rules around it filled in.
#[derive(Clone)]
struct Scope {
    selectors: SelectorList<Selectors>,
    /// Their length if they were written out.
    bytes: usize,
}

struct Reader<'r, 'a> {
    rules: Rules,
    declarations: &'r mut Declarations<'a>,
    work: &'r Work,
    /// The ranks of the layers, by their names.
    layers: HashMap<String, usize>,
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
            let cost = 8 + bytes / selectors.len() / 4;
            for selector in selectors.slice() {
                if self.rules.may_use(selector) {
                    self.rules.add(selector, declarations.clone(), self.layer, cost);
                }
            }
        }
    }

    fn rank_of_layer(&mut self, name: &str) -> usize {
        let next = self.layers.len();
        let name = if name.is_empty() { next.to_string() } else { name.to_owned() };
        *self.layers.entry(name).or_insert(next)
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
        // The length is checked first, since parsed selectors take a hundred times the memory of their text.
        let start = input.state();
        let text = rest(input);
        input.reset(&start);
        let uses = text.bytes().filter(|byte| matches!(byte, b'&' | b',')).count() + 1;
        let bytes = text.len() + self.parent.as_ref().map_or(0, |parent| uses * parent.bytes);
        if !self.work.spend(if bytes > MAX_SELECTOR_BYTES { usize::MAX } else { bytes }) {
            return invalid();
        }
        let relative =
            if self.parent.is_some() { ParseRelative::ForNesting } else { ParseRelative::No };
        let Ok(mut selectors) = SelectorList::parse(&Selectors, input, relative) else {
            return invalid();
        };
        if let Some(parent) = &self.parent {
            selectors = selectors.replace_parent_selector(&parent.selectors);
        }
        match selectors.slice().iter().any(|selector| self.rules.may_use(selector)) {
            true => Ok(Scope { selectors, bytes }),
            false => invalid(),
        }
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
                let layers = rest(input).split(',').map(|name| self.rank_of_layer(name.trim_ascii()));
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
