//! Parses an `Authentication-Results` header (RFC 8601, 2.2). All of it is put in lower case.

/// One header.
pub(crate) struct Results {
    /// The `authserv-id`: who made the checks.
    host: String,
    pub checks: Vec<Check>,
}

/// One method's result, such as `dkim=pass header.d=example.org`.
pub(crate) struct Check {
    pub method: String,
    pub result: String,
    properties: Vec<(String, String)>,
}

impl Results {
    pub fn parse(header: &str) -> Option<Self> {
        let mut clauses = clauses(&header.to_lowercase()).into_iter();
        // The header's version may follow the host.
        let host = clauses.next()?.into_iter().next()?;
        Some(Self { host, checks: clauses.filter_map(Check::parse).collect() })
    }

    /// Whether one of these hosts wrote it. OpenDKIM can add the message's queue ID after a slash.
    pub fn is_from_any(&self, hosts: &[&str]) -> bool {
        let names = [&self.host, self.host.split('/').next().unwrap_or_default()];
        let is_it = |host: &str, name: &str| {
            host.trim().trim_end_matches('.').eq_ignore_ascii_case(name.trim_end_matches('.'))
        };
        hosts.iter().any(|host| names.iter().any(|name| is_it(host, name)))
    }
}

impl Check {
    fn parse(words: Vec<String>) -> Option<Self> {
        let mut pairs = words.iter().filter_map(|word| word.split_once('='));
        let (method, result) = pairs.next()?;
        Some(Self {
            // The method's version may follow a slash.
            method: method.split('/').next()?.into(),
            result: result.into(),
            properties: pairs.map(|(name, value)| (name.into(), value.into())).collect(),
        })
    }

    /// The value of a property such as `header.d`.
    pub fn property(&self, name: &str) -> Option<&str> {
        self.properties.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }
}

/// The words between the semicolons, without comments and quotes. A `name = value` becomes one word.
///
/// A sender's own text can appear in a comment or in quotes, so nothing there separates anything.
fn clauses(header: &str) -> Vec<Vec<String>> {
    let (mut clauses, mut words, mut word) = (Vec::new(), Vec::new(), String::new());
    let (mut depth, mut is_quoted, mut is_escaped) = (0usize, false, false);
    // Whether the word has its `=`, whether it must go on, and whether a gap follows it.
    let (mut has_value, mut is_open, mut has_gap) = (false, true, false);
    for c in header.chars() {
        let is_literal = std::mem::take(&mut is_escaped) || (is_quoted && !matches!(c, '"' | '\\'));
        match c {
            '\\' if !is_literal => is_escaped = true,
            '(' if !is_literal => (depth, has_gap) = (depth + 1, true),
            ')' if !is_literal => depth = depth.saturating_sub(1),
            _ if depth > 0 => {}
            ' ' | '\t' if !is_literal => has_gap = true,
            ';' if !is_literal => {
                words.push(std::mem::take(&mut word));
                clauses.push(std::mem::take(&mut words));
                (has_value, is_open) = (false, true);
            }
            _ => {
                let joins = !is_literal && !has_value && matches!(c, '=' | '.' | '/');
                if std::mem::take(&mut has_gap) && !is_open && !joins {
                    words.push(std::mem::take(&mut word));
                    has_value = false;
                }
                (is_open, has_value) = (joins, has_value || (joins && c == '='));
                if c == '"' && !is_literal {
                    is_quoted = !is_quoted;
                } else {
                    word.push(c);
                }
            }
        }
    }
    words.push(word);
    clauses.push(words);
    clauses
}
