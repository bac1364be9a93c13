//! Collects text up to a limit, and makes text safe to print.

/// Text in which each run of white space is one character: a line break if it held one.
///
/// Runs collapse before the limit applies, so padding and CRLF do not change what is kept.
pub(super) struct Text {
    bytes: Vec<u8>,
    limit: usize,
}

impl Text {
    pub fn new(limit: usize) -> Self {
        Self { bytes: Vec::new(), limit }
    }

    /// Adds UTF-8, which may end in the middle of a character.
    pub fn push(&mut self, mut more: &[u8]) {
        while !more.is_empty() && !self.is_full() {
            let (now, later) = more.split_at(more.len().min(self.limit - self.bytes.len()));
            self.collapse(now);
            more = later;
        }
    }

    fn collapse(&mut self, more: &[u8]) {
        let mut end = self.bytes.len();
        if end == 0 && more[0] <= b' ' {
            let first = more.iter().position(|&byte| byte > b' ');
            return first.map_or((), |first| self.collapse(&more[first..]));
        }
        let mut last = self.bytes.last().copied().unwrap_or(b'.');
        self.bytes.resize(end + more.len(), 0);
        for &byte in more {
            let merges = byte.max(last) <= b' ';
            let clean = if byte == b'\n' { byte } else { byte.max(b' ') };
            last = if merges { last.min(clean) } else { clean };
            end -= usize::from(merges);
            self.bytes[end] = last;
            end += 1;
        }
        self.bytes.truncate(end);
    }

    pub fn is_full(&self) -> bool {
        self.bytes.len() >= self.limit
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn finish(mut self) -> String {
        self.bytes.truncate(self.bytes.trim_ascii_end().len());
        String::from_utf8(self.bytes)
            .unwrap_or_else(|cut| String::from_utf8_lossy(cut.as_bytes()).into_owned())
    }
}

/// Text from mail as one harmless line for a terminal: no controls and no change of direction.
pub fn printable(text: &str) -> String {
    let harmful =
        |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.replace(harmful, "\u{fffd}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn white_space_collapses_across_pushes_and_before_the_limit() {
        let mut text = Text::new(9);
        for piece in [" \r\n a  ", "\t b \r", "\n\r\n  cdefghij"] {
            text.push(piece.as_bytes());
        }
        assert_eq!(text.finish(), "a b\ncdefg");
    }

    #[test]
    fn escapes_and_direction_marks_are_not_printed() {
        assert_eq!(printable("a\x1b[2J\n\u{202e}é"), "a\u{fffd}[2J\u{fffd}\u{fffd}é");
    }
}
