//! Just enough CSS to tell whether text can be seen.

use foldhash::HashSet;
use memchr::{memchr, memchr2, memmem};

/// Later rules that hide a class are ignored.
const MAX_HIDDEN_NAMES: usize = 1000;

/// The properties that decide whether text shows. `None` inherits.
#[derive(Clone, Copy, Default)]
pub(super) struct Style {
    /// The element takes no room, and nothing inside it can undo that.
    gone: bool,
    tiny: Option<bool>,
    ink: Option<Colour>,
    paper: Option<Colour>,
}

#[derive(Clone, Copy, PartialEq)]
enum Colour {
    Rgb([u8; 3]),
    Transparent,
    /// A picture, a gradient, or a name that we do not know.
    Other,
}

const WHITE: Colour = Colour::Rgb([255; 3]);

impl Style {
    pub const GONE: Self = Self { gone: true, tiny: None, ink: None, paper: None };

    pub fn within(self, parent: Self) -> Self {
        Self {
            gone: self.gone || parent.gone,
            tiny: self.tiny.or(parent.tiny),
            ink: self.ink.or(parent.ink),
            paper: self.paper.or(parent.paper),
        }
    }

    pub fn is_gone(self) -> bool {
        self.gone
    }

    pub fn hides(self, sheet: &Sheet) -> bool {
        let blends = match (self.ink, self.paper.unwrap_or(WHITE)) {
            (Some(Colour::Transparent), _) => true,
            (Some(Colour::Rgb(ink)), Colour::Rgb(paper)) if !sheet.paints => {
                ink.iter().zip(paper).all(|(ink, paper)| ink.abs_diff(paper) < 12)
            }
            _ => false,
        };
        self.gone || self.tiny == Some(true) || blends
    }

    pub fn from_attribute(tag: &[u8], name: &[u8], value: &[u8]) -> Self {
        let unset = Self::default();
        match name {
            b"hidden" => Self::GONE,
            b"bgcolor" => Self { paper: background(value), ..unset },
            b"background" => Self { paper: Some(Colour::Other), ..unset },
            b"color" => Self { ink: Some(colour(value)), ..unset },
            b"text" if tag == b"body" => Self { ink: Some(colour(value)), ..unset },
            b"size" if tag == b"font" => Self { tiny: Some(false), ..unset },
            _ => unset,
        }
    }

    /// Reads `name: value; ...`, and shows each declaration to `each`.
    pub fn from_declarations(declarations: &[u8], mut each: impl FnMut(&[u8])) -> Self {
        let mut style = Self::default();
        let (mut flat, mut clipped) = (false, false);
        for declaration in declarations.split(|&byte| byte == b';') {
            let Some(colon) = memchr(b':', declaration) else { continue };
            each(declaration);
            let (name, value) = (declaration[..colon].trim_ascii(), &declaration[colon + 1..]);
            let value = value[..memchr(b'!', value).unwrap_or(value.len())].trim_ascii();
            let is = |property: &str| name.eq_ignore_ascii_case(property.as_bytes());
            let says = |word: &str| value.eq_ignore_ascii_case(word.as_bytes());
            if is("display") || is("visibility") {
                style.gone |= says("none") || says("hidden");
            } else if is("opacity") {
                style.gone |= number(value).is_some_and(|(opacity, _)| opacity < 0.05);
            } else if is("font-size") || is("font") {
                style.tiny = Some(pixels(value).is_some_and(|size| size <= 2.0));
            } else if is("color") {
                style.ink = Some(colour(value));
            } else if is("background") || is("background-color") || is("background-image") {
                style.paper = background(value).or(style.paper);
            } else if is("max-height") || is("height") || is("max-width") {
                flat |= pixels(value).is_some_and(|size| size <= 1.0);
            } else if is("overflow") {
                clipped = says("hidden");
            } else if is("left") || is("top") || is("text-indent") {
                style.gone |= pixels(value).is_some_and(|offset| offset <= -999.0);
            }
        }
        style.gone |= flat && clipped;
        style
    }
}

/// What a page's `<style>` elements say.
#[derive(Default)]
pub(super) struct Sheet {
    hidden_names: HashSet<Vec<u8>>,
    /// Some rule sets a background, so we cannot tell what colour text stands on.
    paints: bool,
}

impl Sheet {
    /// Reads the rules that name one class or id. Those inside `@media` hold for some screens only.
    pub fn add(&mut self, mut css: &[u8]) {
        self.paints |= memmem::find(css, b"background").is_some();
        let (mut depth, mut selectors) = (0usize, &css[..0]);
        while let Some(brace) = memchr2(b'{', b'}', css) {
            let before = &css[..brace];
            if css[brace] == b'{' {
                selectors = if depth == 0 { before } else { &[] };
                depth += 1;
            } else {
                depth = depth.saturating_sub(1);
                self.add_rule(std::mem::take(&mut selectors), before);
            }
            css = &css[brace + 1..];
        }
    }

    fn add_rule(&mut self, selectors: &[u8], declarations: &[u8]) {
        let mut names = selectors
            .split(|&byte| byte == b',')
            .filter_map(|selector| match selector.trim_ascii() {
                [b'.' | b'#', name @ ..] => Some(name),
                _ => None,
            })
            .peekable();
        if names.peek().is_some() && Style::from_declarations(declarations, |_| ()).gone {
            let room = MAX_HIDDEN_NAMES.saturating_sub(self.hidden_names.len());
            self.hidden_names.extend(names.take(room).map(<[u8]>::to_vec));
        }
    }

    pub fn style_of(&self, names: &[u8]) -> Style {
        let gone = !self.hidden_names.is_empty()
            && names.split(u8::is_ascii_whitespace).any(|name| self.hidden_names.contains(name));
        Style { gone, ..Style::default() }
    }
}

fn number(value: &[u8]) -> Option<(f32, &[u8])> {
    let digits = value.iter().take_while(|byte| matches!(byte, b'0'..=b'9' | b'.' | b'-')).count();
    Some((str::from_utf8(&value[..digits]).ok()?.parse().ok()?, &value[digits..]))
}

fn pixels(value: &[u8]) -> Option<f32> {
    let (amount, unit) = number(value)?;
    Some(match unit {
        b"em" | b"rem" => amount * 16.0,
        b"%" => amount * 0.16,
        b"in" | b"cm" => amount * 40.0,
        _ => amount,
    })
}

fn background(value: &[u8]) -> Option<Colour> {
    let clear = value.is_empty() || value.eq_ignore_ascii_case(b"none");
    Some(colour(value)).filter(|&colour| !clear && colour != Colour::Transparent)
}

fn colour(value: &[u8]) -> Colour {
    let is = |name: &str| value.eq_ignore_ascii_case(name.as_bytes());
    let digit = |byte: u8| char::from(byte).to_digit(16).map(|digit| digit as u8);
    let hex = |digits: [[u8; 2]; 3]| {
        let [red, green, blue] = digits.map(|[high, low]| Some(digit(high)? << 4 | digit(low)?));
        Some(Colour::Rgb([red?, green?, blue?]))
    };
    let parsed = match *value.strip_prefix(b"#").unwrap_or(value) {
        _ if is("white") => Some(WHITE),
        _ if is("black") => Some(Colour::Rgb([0; 3])),
        _ if is("transparent") => Some(Colour::Transparent),
        [b'r', b'g', b'b', b'(', ref channels @ .., b')'] => {
            let mut channels = channels.split(|&byte| byte == b',').map(|c| number(c.trim_ascii()));
            let mut next = || Some(channels.next()??.0 as u8);
            next().zip(next()).zip(next()).map(|((r, g), b)| Colour::Rgb([r, g, b]))
        }
        [r, g, b] => hex([[r, r], [g, g], [b, b]]),
        [r, r2, g, g2, b, b2] => hex([[r, r2], [g, g2], [b, b2]]),
        _ => None,
    };
    parsed.unwrap_or(Colour::Other)
}
