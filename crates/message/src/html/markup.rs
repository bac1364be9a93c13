//! Notes how a page is written: its distinct tags, attributes and style declarations.

use mailweir_html::Document;

use crate::body::Body;

pub(super) fn add(document: &Document, html_bytes: usize, body: &mut Body) {
    body.expect_markup(html_bytes);
    for tag in document.tags().filter(|tag| tag.is_written) {
        if !body.has_room_for_markup() {
            return;
        }
        let element = tag.name().as_bytes();
        if body.is_first(("tag", element)) {
            body.mark(&[b"<", element]);
        }
        for (name, value) in tag.attributes() {
            add_attribute(element, name.as_bytes(), value.as_bytes(), body);
        }
    }
}

fn add_attribute(element: &[u8], name: &[u8], value: &[u8], body: &mut Body) {
    if name == b"style" {
        if body.is_first(("styles", value)) {
            let mut start = 0;
            for end in memchr::memchr_iter(b';', value).chain([value.len()]) {
                let declaration = &value[std::mem::replace(&mut start, end + 1)..end];
                if body.is_first(("style", declaration)) && declaration.contains(&b':') {
                    body.mark(&[declaration]);
                }
            }
        }
        return;
    }
    let is_address =
        matches!(name, b"href" | b"src" | b"alt" | b"title" | b"action" | b"background");
    let shown = if is_address { b"" } else { value };
    if body.is_first((element, name, shown)) {
        body.mark(&[element, b".", name]);
        if !shown.is_empty() {
            body.mark(&[name, b"=", shown]);
        }
    }
}
