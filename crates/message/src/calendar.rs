//! Reads what a person sees of a calendar invitation (RFC 5545).

use std::mem;

use super::body::Body;
use super::decode::Transfer;
use super::html;
use super::limits::MAX_DECODED_BYTES;

/// The properties that clients show as text.
const SHOWN: [&str; 9] = [
    "SUMMARY",
    "DESCRIPTION",
    "LOCATION",
    "ORGANIZER",
    "URL",
    "COMMENT",
    "CONTACT",
    "ATTACH",
    "CONFERENCE",
];
/// The description in HTML: Outlook's, and that of RFC 9073.
const STYLED: [&str; 2] = ["X-ALT-DESC", "STYLED-DESCRIPTION"];

impl Body {
    /// Adds an invitation's text and links. Returns the files that are attached inside it.
    pub fn read_calendar(&mut self, text: &str) -> Vec<Vec<u8>> {
        // The readers of plain text and HTML write to `text`.
        mem::swap(&mut self.text, &mut self.calendar);
        let unfolded = text.replace('\r', "").replace("\n ", "").replace("\n\t", "");
        let mut files = Vec::new();
        for (name, parameters, value) in unfolded.lines().filter_map(split_property) {
            let is_among =
                |names: &[&str]| names.iter().any(|known| name.eq_ignore_ascii_case(known));
            if is_among(&["ATTACH"]) && parameters.to_ascii_uppercase().contains("ENCODING=BASE64")
            {
                files.push(Transfer::Base64.undo(value.as_bytes(), MAX_DECODED_BYTES).into_owned());
            } else if is_among(&STYLED) {
                html::read(&unescaped(value), self);
            } else if is_among(&SHOWN) {
                // Google's calendar puts HTML into the plain description.
                match unescaped(value) {
                    value if html::looks_like(&value) => html::read(&value, self),
                    value => self.read_plain(&value, false),
                }
            }
        }
        mem::swap(&mut self.text, &mut self.calendar);
        files
    }
}

/// A line's name, parameters and value. A quoted parameter may hold a colon (section 3.1).
fn split_property(line: &str) -> Option<(&str, &str, &str)> {
    let mut is_quoted = false;
    let (start, value) = line.split_once(|c| {
        is_quoted ^= c == '"';
        c == ':' && !is_quoted
    })?;
    let (name, parameters) = start.split_once(';').unwrap_or((start, ""));
    Some((name, parameters, value))
}

/// Section 3.3.11.
fn unescaped(value: &str) -> String {
    value.replace("\\n", "\n").replace("\\N", "\n").replace('\\', "")
}
