//! The style that a browser gives an element by its name and its attributes (HTML, section 15).

use crate::css::{Colour, Declarations, Display, Length, Property, Value};
use crate::tree::Tag;

/// The colours that the `body` tag sets for the whole page.
#[derive(Clone, Copy)]
pub(crate) struct PageColours {
    text: Colour,
    link: Colour,
}

impl PageColours {
    pub fn of(body: Option<Tag<'_>>) -> Self {
        let colour = |name| body?.get(name).and_then(Colour::from_attribute);
        Self {
            text: colour("text").unwrap_or(Colour::BLACK),
            link: colour("link").unwrap_or(Colour::LINK),
        }
    }
}

pub(crate) fn add_for_html(
    tag: Tag<'_>,
    page: PageColours,
    is_quirky: bool,
    out: &mut Declarations<'_>,
) {
    let display = html_display(tag);
    if display != Display::Inline {
        out.set(Property::Display, Value::Display(display));
    }
    let attribute = |name| tag.get(name).and_then(Colour::from_attribute);
    let (mut size, mut ink, mut ground) = (None, None, None);
    match tag.name() {
        "td" | "tr" | "th" | "tbody" | "thead" | "tfoot" | "marquee" => {
            ground = attribute("bgcolor")
        }
        "table" => {
            ground = attribute("bgcolor");
            if is_quirky {
                (size, ink) = (Some(Length::pixels(Length::MEDIUM)), Some(Colour::Body));
                out.set(Property::LineHeight, Value::Initial);
            }
            out.set(Property::TextIndent, Value::Initial);
        }
        "body" => (ink, ground) = (tag.get("text").map(|_| page.text), attribute("bgcolor")),
        "a" if tag.get("href").is_some() => ink = Some(page.link),
        "font" => {
            // Its sizes run from 10 to 48 pixels, whatever the size around it.
            let is_number = |size: &str| {
                size.trim_ascii_start()
                    .trim_start_matches(['+', '-'])
                    .starts_with(|c: char| c.is_ascii_digit())
            };
            size = tag
                .get("size")
                .filter(|size| is_number(size))
                .map(|_| Length::pixels(Length::MEDIUM));
            ink = attribute("color");
        }
        "h1" => size = Some(Length::ems(2.0)),
        "h2" => size = Some(Length::ems(1.5)),
        "h3" | "big" => size = Some(Length::ems(1.2)),
        "h5" | "small" | "sub" | "sup" => size = Some(Length::ems(1.0 / 1.2)),
        "h6" => size = Some(Length::ems(0.67)),
        "mark" => (ink, ground) = (Some(Colour::BLACK), Some(Colour::opaque(255, 255, 0))),
        "button" | "input" | "select" | "textarea" => {
            (size, ink, ground) =
                (Some(Length::pixels(13.3)), Some(Colour::BLACK), Some(Colour::BUTTON));
        }
        "bdo" => out.set(Property::UnicodeBidi, Value::Flag(true)),
        _ => {}
    }
    let values = [
        (Property::FontSize, size.map(Value::Length)),
        (Property::Colour, ink.map(Value::Colour)),
        (Property::BackgroundColour, ground.map(Value::Colour)),
        (Property::Direction, tag.get("dir").map(|to| Value::Flag(to.eq_ignore_ascii_case("rtl")))),
    ];
    for (property, value) in values {
        value.into_iter().for_each(|value| out.set(property, value));
    }
    if let Some(address) =
        tag.get("background").filter(|_| display == Display::Table || tag.name() == "body")
    {
        out.set(Property::BackgroundImage, Value::Colour(Colour::of_picture(address)));
    }
}

fn html_display(tag: Tag<'_>) -> Display {
    match tag.name() {
        _ if tag.get("hidden").or(tag.get("popover")).is_some() => Display::None,
        "table" | "tbody" | "thead" | "tfoot" | "tr" | "td" | "th" => Display::Table,
        "dialog" if tag.get("open").is_none() => Display::None,
        "input" if tag.get("type").is_some_and(|kind| kind.eq_ignore_ascii_case("hidden")) => {
            Display::None
        }
        "head" | "title" | "style" | "script" | "template" | "meta" | "link" | "base" | "area"
        | "datalist" | "noembed" | "noframes" | "param" | "rp" | "col" | "colgroup" => {
            Display::None
        }
        "div" | "p" | "br" | "hr" | "html" | "body" | "center" | "li" | "ul" | "ol" | "dl"
        | "dd" | "dt" | "dir" | "menu" | "h1" | "h2" | "h3" | "h4" | "h5" | "h6" | "hgroup"
        | "pre" | "listing" | "plaintext" | "xmp" | "blockquote" | "form" | "fieldset"
        | "legend" | "section" | "article" | "aside" | "nav" | "main" | "search" | "header"
        | "footer" | "address" | "caption" | "figure" | "figcaption" | "details" | "summary"
        | "dialog" | "option" | "optgroup" | "button" | "input" | "select" | "textarea"
        | "marquee" => Display::Block,
        _ => Display::Inline,
    }
}

pub(crate) fn add_for_svg<'a>(tag: Tag<'a>, out: &mut Declarations<'a>) {
    let display = match tag.name() {
        "title" | "desc" | "metadata" | "style" | "script" | "clippath" | "mask" => Display::None,
        "tspan" | "a" | "textpath" if tag.get("y").or(tag.get("dy")).is_none() => Display::Inline,
        _ => Display::Block,
    };
    out.set(Property::Display, Value::Display(display));
    if tag.name() == "svg" {
        // Any of its shapes may lie under its text.
        out.set(Property::BackgroundImage, Value::Colour(Colour::Varied));
    }
    for (name, value) in tag.attributes() {
        match name {
            "display" | "visibility" | "opacity" | "direction" | "unicode-bidi" => {
                out.add_attribute(name, value)
            }
            // The picture's own units may be of any size, so only a size of zero is sure to be too small.
            "font-size" if value.trim_ascii().trim_end_matches("px") == "0" => {
                out.add_attribute(name, value)
            }
            "font-size" => out.set(Property::FontSize, Value::Initial),
            "fill-opacity" if tag.get("stroke").is_none() => out.add_attribute("opacity", value),
            "fill" if tag.name() == "text" && tag.get("stroke").is_none() => {
                out.add_attribute("color", if value == "none" { "transparent" } else { value });
            }
            _ => {}
        }
    }
}

/// Whether an element shows something else in place of its content.
pub(crate) fn replaces_content(name: &str) -> bool {
    matches!(name, "iframe" | "video" | "audio" | "progress" | "meter" | "template")
}

/// The text that a field or a button of a form shows.
pub(crate) fn label_of_input(tag: Tag<'_>) -> Option<&str> {
    let kind = tag.get("type").unwrap_or_default();
    let shows_none = ["checkbox", "radio", "password", "image"]
        .iter()
        .any(|other| kind.eq_ignore_ascii_case(other));
    tag.get("value").filter(|_| !shows_none).or(tag.get("placeholder"))
}
