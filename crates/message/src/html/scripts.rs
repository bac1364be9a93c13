//! Takes links, pages and files from the literals of a script. No script is run.
//!
//! The script is not parsed, since one stray quote in a comment or a pattern would then hide every literal
//! after it. Its escapes are undone, its sums of strings are joined, and what is left is searched as text.

use std::borrow::Cow;

use encodify::base64;
use percent_encoding::percent_decode_str;

use crate::body::Body;
use crate::limits::MAX_ITEMS;
use crate::link;

/// Base64 inside base64 is decoded to this depth.
const MAX_LAYERS: usize = 3;
/// Shorter runs of base64's characters are words. This many hold the shortest link.
const MIN_BASE64: usize = 16;
/// Shorter data that is not text is a key or a hash, and no file.
const MIN_FILE_BYTES: usize = 100;

const QUOTES: [char; 3] = ['"', '\'', '`'];

/// Adds a script's links to the body. If it writes a page, and there is a list of `files`, that gets the page.
pub(super) fn read(script: &str, body: &mut Body, files: Option<&mut Vec<Vec<u8>>>) {
    let plain = read_links(script, body);
    if let Some(files) = files {
        files.extend(written_page(&plain));
        // The caller finds the base64 that was written in one piece.
        if plain != script {
            read_layer(&plain, MAX_LAYERS, body, files);
        }
    }
}

/// Decodes every run of base64 in a page, wherever it stands. Adds its links to the body, and the rest to `files`.
pub(super) fn read_base64(page: &str, body: &mut Body, files: &mut Vec<Vec<u8>>) {
    read_layer(page, MAX_LAYERS, body, files);
}

/// A piece of HTML, in a form that is known for a page by its content.
pub(super) fn as_page(html: &str) -> Vec<u8> {
    format!("<html>{html}").into_bytes()
}

fn read_layer(text: &str, layers: usize, body: &mut Body, files: &mut Vec<Vec<u8>>) {
    let is_symbol = |c: char| c.is_ascii_alphanumeric() || matches!(c, '+' | '/' | '\r' | '\n');
    for run in text.split(|c| !is_symbol(c)).filter(|run| run.len() >= MIN_BASE64) {
        let mut bytes = Vec::new();
        base64::MIME.decode_prefix(run.as_bytes(), &mut bytes);
        let is_text =
            |text: &&str| !text.contains(|c: char| c.is_control() && !c.is_ascii_whitespace());
        let file = match str::from_utf8(&bytes).ok().filter(is_text) {
            Some(text) if text.trim_start_matches('\u{feff}').trim_start().starts_with('<') => {
                Some(as_page(text))
            }
            Some(text) if !text.starts_with("%PDF") => {
                let plain = read_links(text, body);
                if layers > 1 {
                    read_layer(&plain, layers - 1, body, files);
                }
                written_page(&plain)
            }
            _ => Some(bytes).filter(|bytes| bytes.len() >= MIN_FILE_BYTES),
        };
        if let Some(file) = file.filter(|file| files.len() < MAX_ITEMS && !files.contains(file)) {
            files.push(file);
        }
    }
}

/// Adds a script's links to the body, and returns it with its literals in plain form.
fn read_links(script: &str, body: &mut Body) -> String {
    let plain = percent_decode_str(&joined(&unescaped(script))).decode_utf8_lossy().into_owned();
    for literal in plain.split(QUOTES).filter(|literal| literal.contains("//")) {
        if literal.starts_with("//") && !literal.contains(char::is_whitespace) {
            body.add_link(literal, "");
        }
        let links = link::bare_links(literal).into_iter().map(|found| &literal[found]);
        // Scripts name the standards' namespaces, which lead nowhere.
        for found in links.filter(|found| found.contains("://") && !found.contains("//www.w3.org/"))
        {
            body.add_link(found, "");
        }
    }
    plain
}

/// The markup in a script that writes some into its page.
fn written_page(script: &str) -> Option<Vec<u8>> {
    ["write", "HTML", ".html(", "srcdoc", "Blob"].iter().find(|call| script.contains(**call))?;
    let opens_literal = |&at: &usize| {
        script[..at].trim_ascii_end().ends_with(QUOTES)
            && script[at + 1..].starts_with(|c: char| c.is_ascii_alphabetic() || c == '!')
    };
    let start = script.match_indices('<').map(|(at, _)| at).find(opens_literal)?;
    Some(as_page(script.get(start..=script.rfind('>')?)?))
}

/// Undoes escapes such as `\x68`, `\u0068` and `\/`.
fn unescaped(script: &str) -> Cow<'_, str> {
    let Some((first, rest)) = script.split_once('\\') else { return script.into() };
    let mut plain = first.to_owned();
    for piece in rest.split('\\') {
        let (digits, length) = match piece.as_bytes() {
            [b'x', ..] => (piece.get(1..3), 3),
            [b'u', b'{', ..] => {
                piece.find('}').map_or((None, 0), |end| (piece.get(2..end), end + 1))
            }
            [b'u', ..] => (piece.get(1..5), 5),
            [b'n' | b'r' | b't', ..] => (Some("20"), 1),
            _ => (None, 0),
        };
        match digits.and_then(|digits| char::from_u32(u32::from_str_radix(digits, 16).ok()?)) {
            Some(character) => plain.extend([character].into_iter().chain(piece[length..].chars())),
            None => plain.push_str(piece),
        }
    }
    plain.into()
}

/// Makes `"ht" + 'tp'` one literal.
fn joined(script: &str) -> String {
    let mut joined = String::with_capacity(script.len());
    for (index, piece) in script.split('+').enumerate() {
        let before = joined.trim_ascii_end().strip_suffix(QUOTES).map(str::len);
        match before.zip(piece.trim_ascii_start().strip_prefix(QUOTES)) {
            Some((length, continued)) => {
                joined.truncate(length);
                joined.push_str(continued);
            }
            None => joined.extend([if index == 0 { "" } else { "+" }, piece]),
        }
    }
    joined
}
