//! Reads the parameters of MIME headers as mail clients do: without comments (RFC 2045, 5.1), and with
//! the pieces and escapes of RFC 2231 undone, even where those are quoted or name no charset.

use percent_encoding::percent_decode_str;

use super::decode;

/// A header's value without the comments that stand outside its quoted strings.
pub(super) fn without_comments(value: &str) -> String {
    let (mut kept, mut comment) = (String::new(), String::new());
    let (mut depth, mut is_quoted, mut is_escaped) = (0, false, false);
    for c in value.chars() {
        let was_outside = depth == 0;
        match c {
            _ if is_escaped => {}
            '"' if depth == 0 => is_quoted = !is_quoted,
            '(' if !is_quoted => depth += 1,
            ')' if depth > 0 => depth -= 1,
            _ => {}
        }
        is_escaped = !is_escaped && c == '\\' && (is_quoted || depth > 0);
        match (was_outside, depth) {
            (true, 0) => kept.push(c),
            (false, 0) => comment.clear(),
            _ => comment.push(c),
        }
    }
    // A parenthesis that is never closed opens no comment.
    kept + &comment
}

/// Each parameter's lower-case name and its unquoted value.
fn split(header: &str) -> Vec<(String, String)> {
    let mut parameters = vec![(String::new(), String::new())];
    let (mut in_value, mut is_quoted, mut chars) = (false, false, header.chars().peekable());
    while let (Some(c), Some((name, value))) = (chars.next(), parameters.last_mut()) {
        match c {
            '"' => is_quoted = !is_quoted,
            // Windows writes paths without escaping their backslashes.
            '\\' if is_quoted => {
                value.push(chars.next_if(|c| matches!(c, '"' | '\\')).unwrap_or(c))
            }
            ';' if !is_quoted => {
                parameters.push(Default::default());
                in_value = false;
            }
            _ if in_value => value.push(c),
            '=' => in_value = true,
            // The semicolon after the type can be missing.
            ' ' | '\t' if chars.peek().is_some_and(char::is_ascii_alphabetic) => name.clear(),
            ' ' | '\t' => {}
            _ => name.push(c.to_ascii_lowercase()),
        }
    }
    parameters
}

/// Each value that a client could take for this parameter, with the one that most take first.
pub(super) fn values(header: &str, key: &str) -> Vec<String> {
    let (mut values, mut pieces) = (Vec::new(), Vec::new());
    for (name, value) in split(&without_comments(header)) {
        match name.strip_prefix(key).map(|rest| (rest, rest.trim_matches('*').parse::<u32>())) {
            Some(("", _)) => values.push(value.trim().to_owned()),
            Some(("*", _)) => values.insert(0, joined(vec![(0, true, value)])),
            Some((rest, Ok(number))) if rest.starts_with('*') => {
                pieces.push((number, rest.ends_with('*'), value));
            }
            _ => {}
        }
    }
    if !pieces.is_empty() {
        values.insert(0, joined(pieces));
    }
    // Encoded words are forbidden here, and usual.
    let decoded = values.iter().map(|value| {
        let mut decoded = String::new();
        decode::header(value.as_bytes(), "", &mut decoded);
        decoded
    });
    decoded.collect()
}

/// Joins pieces, each with its number and whether it is escaped. The first can open with `charset'language'`.
fn joined(mut pieces: Vec<(u32, bool, String)>) -> String {
    pieces.sort_by_key(|piece| piece.0);
    let (mut charset, mut bytes) = ("", Vec::new());
    for (position, (_, is_escaped, piece)) in pieces.iter().enumerate() {
        let mut piece = piece.trim_start();
        if position == 0
            && *is_escaped
            && let [label, _, rest] = piece.splitn(3, '\'').collect::<Vec<_>>()[..]
        {
            (charset, piece) = (label, rest);
        }
        if *is_escaped {
            bytes.extend(percent_decode_str(piece))
        } else {
            bytes.extend(piece.bytes())
        }
    }
    decode::charset(charset, &bytes).trim().to_owned()
}
