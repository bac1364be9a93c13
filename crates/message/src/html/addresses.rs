//! Says which attribute of a tag sends its reader somewhere, or loads a picture.

use mailweir_html::Tag;

/// What a tag refers to.
pub(super) enum Reference<'a> {
    /// The reader clicks on the element's content to go there.
    Anchor(&'a str),
    /// A form is sent there, a frame or a script comes from there, or the page goes there by itself.
    Destination(&'a str),
    Picture(&'a str),
}

pub(super) fn reference(tag: Tag<'_>) -> Option<Reference<'_>> {
    use Reference::{Anchor, Destination, Picture};
    match tag.name() {
        "td" | "tr" | "div" | "span" | "p" | "table" | "link" | "base" | "use" => None,
        "img" => Some(Picture(tag.get("src").unwrap_or_default())),
        "image" => Some(Picture(href(tag).or(tag.get("src"))?)),
        "form" => tag.get("action").map(Destination),
        "input" | "button" => tag.get("formaction").map(Destination),
        "iframe" | "frame" | "embed" => tag.get("src").map(Destination),
        "script" => tag.get("src").or(href(tag)).map(Destination),
        "object" => tag.get("data").map(Destination),
        "meta" => refresh(tag).map(Destination),
        // These two can set the address of the link around them.
        "set" | "animate" if tag.get("attributename")?.ends_with("href") => {
            Some(Destination(tag.get("to").or(tag.get("values"))?.split(';').next()?))
        }
        _ => href(tag).map(Anchor),
    }
}

/// In SVG it may have any prefix that stands for XLink.
fn href(tag: Tag<'_>) -> Option<&str> {
    tag.get("href").or_else(|| Some(tag.attributes().find(|(name, _)| name.ends_with(":href"))?.1))
}

/// The address in a `content` such as `0; url='https://example.org'` (HTML, 4.2.5.3).
fn refresh(tag: Tag<'_>) -> Option<&str> {
    tag.get("http-equiv").filter(|header| header.trim_ascii().eq_ignore_ascii_case("refresh"))?;
    let is_delay =
        |c: char| c.is_ascii_digit() || c.is_ascii_whitespace() || matches!(c, '.' | ';' | ',');
    let rest = tag.get("content")?.trim_start_matches(is_delay);
    let named =
        rest.split_once('=').filter(|(name, _)| name.trim_ascii().eq_ignore_ascii_case("url"));
    let address = named.map_or(rest, |(_, address)| address.trim_ascii_start());
    match address.chars().next()? {
        quote @ ('\'' | '"') => address[1..].split(quote).next(),
        _ => Some(address),
    }
}

/// The base64 of the file that a `data:` address holds (RFC 2397).
pub(super) fn data_of(address: &str) -> Option<&str> {
    let scheme = address.trim_ascii_start().get(..5)?;
    Some(address.split_once(',').filter(|_| scheme.eq_ignore_ascii_case("data:"))?.1)
}
