//! Decides which declaration wins for each property of an element (CSS Cascade 5).

use std::ops::Range;

use selectors::context::SelectorCaches;

use crate::css::{
    Declarations, Generated, KeyFilter, Property, Rules, Setting, Value, Variables, read_sheets,
};
use crate::defaults::{self, PageColours};
use crate::tree::{Document, Element};

/// The values that won for one element.
pub(crate) struct Specified<'a> {
    values: [Value; Property::COUNT],
    /// A bit for each property that has a value.
    present: u64,
    /// The value of `content`.
    pub content: Option<&'a str>,
    /// The keys of the element and of its ancestors.
    pub keys: KeyFilter,
}

impl Specified<'_> {
    #[inline]
    pub fn get(&self, property: Property) -> Option<Value> {
        (self.present >> property as u32 & 1 == 1).then(|| self.values[property as usize])
    }

    /// Whether any of these properties has a value.
    #[inline]
    pub fn has_any<const N: usize>(&self, properties: [Property; N]) -> bool {
        self.present & properties.iter().fold(0, |mask, &property| mask | 1 << property as u32) != 0
    }

    #[inline]
    fn set(&mut self, property: Property, value: Value) {
        self.values[property as usize] = value;
        self.present |= 1 << property as u32;
    }
}

/// What all elements with one start tag share.
#[derive(Clone)]
struct TagStyle {
    defaults: Range<usize>,
    inline: Range<usize>,
    /// A range of `Cascade::candidates`.
    candidates: Range<usize>,
    keys: KeyFilter,
}

pub(crate) struct Cascade<'a> {
    document: &'a Document,
    colours: PageColours,
    rules: Rules,
    declarations: Declarations<'a>,
    /// For each tag, in HTML and in SVG.
    tags: Vec<[Option<TagStyle>; 2]>,
    candidates: Vec<usize>,
    caches: SelectorCaches,
    /// The declarations of the rules that match the element at hand, and then its own.
    matched: Vec<Range<usize>>,
    specified: Specified<'a>,
    pub variables: Variables<'a>,
    /// Whether any rule is about `::before` or `::after`.
    pub generates_text: bool,
}

impl<'a> Cascade<'a> {
    pub fn new(document: &'a Document) -> Self {
        let mut declarations = Declarations::for_page(document);
        let rules = read_sheets(document, &mut declarations);
        Self {
            document,
            colours: PageColours::of(document.tags().filter(|tag| tag.name() == "body").last()),
            generates_text: rules.list.iter().any(|rule| rule.generated.is_some()),
            rules,
            declarations,
            tags: vec![[None, None]; document.tags.len()],
            candidates: Vec::new(),
            caches: SelectorCaches::default(),
            matched: Vec::new(),
            specified: Specified {
                values: [Value::Initial; _],
                present: 0,
                content: None,
                keys: KeyFilter::default(),
            },
            variables: Variables::default(),
        }
    }

    fn tag_style(&mut self, element: Element<'a>) -> TagStyle {
        let known = &mut self.tags[element.tag as usize][usize::from(element.is_svg)];
        let style = known.get_or_insert_with(|| {
            let (tag, declarations) = (element.tag(), &mut self.declarations);
            let (start, first_candidate) = (declarations.len(), self.candidates.len());
            match element.is_svg {
                true => defaults::add_for_svg(tag, declarations),
                false => {
                    defaults::add_for_html(tag, self.colours, self.document.is_quirky, declarations)
                }
            }
            let middle = declarations.len();
            tag.get("style").into_iter().for_each(|css| declarations.add_list(css));
            let keys = self.rules.candidates(element, &mut self.caches, &mut self.candidates);
            TagStyle {
                defaults: start..middle,
                inline: middle..declarations.len(),
                candidates: first_candidate..self.candidates.len(),
                keys,
            }
        });
        style.clone()
    }

    /// The values of an element, or of one of its pseudo-elements. Its custom properties are added to `variables`.
    pub fn specify(
        &mut self,
        element: Element<'a>,
        generated: Option<Generated>,
        ancestors: KeyFilter,
    ) -> &Specified<'a> {
        let TagStyle { mut defaults, inline, candidates, keys } = self.tag_style(element);
        self.specified.keys = keys.union(ancestors);
        let work = &self.document.work;
        self.matched.clear();
        if work.spend(candidates.len() + inline.len()) {
            for rule in self.candidates[candidates].iter().map(|&index| &self.rules.list[index]) {
                if rule.generated == generated && rule.applies(element, ancestors, &mut self.caches)
                {
                    self.matched.push(rule.declarations.clone());
                }
            }
        }
        match generated {
            // A misnested tag is repeated for free, so past the limit a long `style` attribute is not read.
            None if !work.is_spent() || inline.len() <= Property::COUNT => {
                self.matched.push(inline)
            }
            None => {}
            Some(_) => defaults = 0..0,
        }
        self.apply(defaults);
        &self.specified
    }

    fn apply(&mut self, defaults: Range<usize>) {
        let Self { declarations, specified, variables, .. } = self;
        let defaults = || {
            declarations.get(defaults.clone()).iter().filter_map(|default| match default.setting {
                Setting::Longhand(property, value) => Some((property, value)),
                _ => None,
            })
        };
        (specified.present, specified.content) = (0, None);
        defaults().for_each(|(property, value)| specified.set(property, value));
        let set = |specified: &mut Specified<'_>, property: Property, value| {
            let default = || {
                let unset = if property.is_inherited() { Value::Inherit } else { Value::Initial };
                defaults().rfind(|&(other, _)| other == property).map_or(unset, |(_, value)| value)
            };
            specified.set(property, if matches!(value, Value::Revert) { default() } else { value });
        };
        let all = || self.matched.iter().flat_map(|range| declarations.get(range.clone()));
        let in_order = || all().filter(|d| !d.is_important).chain(all().filter(|d| d.is_important));
        if declarations.has_variables {
            variables.0.extend(in_order().filter_map(|declaration| match &declaration.setting {
                Setting::Variable(name, value) => Some((name.clone(), *value)),
                _ => None,
            }));
        }
        in_order().for_each(|declaration| match &declaration.setting {
            &Setting::Longhand(property, value) => set(specified, property, value),
            Setting::Pending(name, text) => {
                let work = &self.document.work;
                variables
                    .resolve(name, text, work, |property, value| set(specified, property, value));
            }
            Setting::Content(content) => specified.content = Some(content),
            Setting::Variable(..) => {}
        });
    }
}
