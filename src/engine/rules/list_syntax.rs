//! Reads the text of a list file: our own entries, Rspamd's plain maps, and SpamAssassin's configuration.
//!
//! A pattern is read only if it plainly names an address or a domain. Any other is reported, and never guessed at.

use super::entry::Entry;
use super::list::List;
use crate::text_file::quoted;

/// What a list is for. SpamAssassin keeps both kinds in one file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Purpose {
    #[default]
    Allow,
    Block,
}

/// What stands for any user or any subdomain at the start of a regular expression.
const ANY_START: [&str; 9] =
    [r"(^|\.)", r"(.*\.)?", r"(.+\.)?", r"[@.]", r"[.@]", "[^@]+", "[^@]*", ".*", ".+"];

/// The address or domain in a regular expression such as `/^.*@example\.org$/i`.
fn literal_in(expression: &str) -> Option<String> {
    let (pattern, flags) = expression.strip_prefix('/')?.rsplit_once('/')?;
    let is_anchored = pattern.ends_with('$');
    let pattern = pattern.trim_start_matches('^').trim_end_matches('$').replace(r"\@", "@");
    let (start, rest) = ANY_START
        .iter()
        .find_map(|start| Some(("*", pattern.strip_prefix(start)?)))
        .unwrap_or(("", &pattern));
    let rest = rest.replace(r"\.", ".").replace(r"\-", "-");
    let is_plain = rest.chars().all(|c| c.is_alphanumeric() || "@.-_".contains(c))
        && flags.chars().all(|flag| "iu".contains(flag));
    // Without `$`, `/^news\.letter/` could be the start of anything.
    let is_whole = (is_anchored || rest.contains('@')) && !rest.ends_with('.');
    (is_plain && is_whole).then(|| [start, &rest].concat())
}

fn entry(word: &str) -> Result<Entry, String> {
    let pattern =
        || format!("the pattern {word:?} is not one address or domain; list those instead");
    let text = match word.starts_with('/') {
        true => literal_in(word).ok_or_else(pattern)?,
        // Rspamd writes IPv6 networks like [2001:db8::]/32.
        false if word.starts_with('[') => word.replace(['[', ']'], ""),
        false => word.into(),
    };
    let user = text.split_once('@').map_or("", |(user, _)| user);
    if user.contains('*') && !user.trim_matches('*').is_empty() {
        Err(pattern())
    } else if text.contains(['.', ':']) {
        text.parse()
    } else {
        Err(format!(
            "{word:?} is no address, domain or network; for all of a top-level domain, write .{word}"
        ))
    }
}

/// The words of a line, without its comment.
fn words(line: &str) -> impl Iterator<Item = &str> {
    let comment = line
        .match_indices('#')
        .find(|&(at, _)| at == 0 || line[..at].ends_with(char::is_whitespace));
    let line = &line[..comment.map_or(line.len(), |(at, _)| at)];
    let words = line.split(|c: char| c.is_whitespace() || ",;".contains(c));
    words
        .map(|word| word.trim_matches(['"', '\'', '<', '>', '\u{feff}']))
        .filter(|it| !it.is_empty())
}

/// One of SpamAssassin's settings for its lists, such as `whitelist_from`.
struct Setting {
    purpose: Purpose,
    /// It takes back an earlier entry.
    is_removal: bool,
    /// How many of its words are senders. With none, we have nothing like it.
    senders: usize,
}

impl Setting {
    fn named(name: &str) -> Option<Self> {
        if name.contains(['.', ':', '@']) {
            return None;
        }
        let name = name.to_ascii_lowercase().replace('-', "_");
        let (is_removal, name) = name.strip_prefix("un").map_or((false, &*name), |it| (true, it));
        let (list, kind) = name.trim_start_matches("def_").split_once('_')?;
        let purpose = match (list, kind) {
            ("whitelist" | "welcomelist", _) | ("all" | "more", "spam_to") => Purpose::Allow,
            ("blacklist" | "blocklist", _) => Purpose::Block,
            _ => return None,
        };
        let senders = match kind {
            "from" | "auth" | "from_spf" => usize::MAX,
            // The second word is a relay or a signer. We allow only authenticated senders anyway.
            "from_rcvd" | "from_dkim" => 1,
            _ => 0,
        };
        Some(Self { purpose, is_removal, senders })
    }
}

/// The entries that have been read so far.
struct Parser {
    purpose: Purpose,
    /// Whether lines that hold other settings of SpamAssassin's are passed over.
    is_configuration: bool,
    entries: Vec<Entry>,
}

impl Parser {
    fn read(&mut self, line: &str) -> Result<(), String> {
        let words: Vec<_> = words(line).collect();
        let Some((name, values)) = words.split_first() else { return Ok(()) };
        let is_name = || name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
        match Setting::named(name) {
            Some(setting) if setting.purpose != self.purpose => Ok(()),
            Some(Setting { senders: 0, .. }) => {
                Err(format!("{name} lists no senders, so mailweir cannot apply it; remove it"))
            }
            Some(Setting { is_removal, senders, .. }) => {
                let mut outcome = Ok(());
                for value in values.iter().take(senders) {
                    match entry(value) {
                        Ok(entry) if is_removal => self.entries.retain(|other| *other != entry),
                        Ok(entry) => self.entries.push(entry),
                        Err(cause) => outcome = outcome.and(Err(cause)),
                    }
                }
                outcome
            }
            None if self.is_configuration && is_name() => Ok(()),
            // Half of such a line could mean something else than the whole.
            None => {
                let entries: Result<Vec<_>, _> = words.into_iter().map(entry).collect();
                entries.map(|entries| self.entries.extend(entries))
            }
        }
    }
}

/// The list in the text of a file with this name, and its first fault.
pub fn parse(text: &str, file_name: &str, purpose: Purpose) -> (List, Option<String>) {
    let lines = text.split(if text.contains('\n') { '\n' } else { '\r' });
    let is_configuration = file_name.ends_with(".cf")
        || file_name == "user_prefs"
        || lines.clone().any(|line| words(line).next().and_then(Setting::named).is_some());
    let mut parser = Parser { purpose, is_configuration, entries: Vec::new() };
    let (mut first_fault, mut faults) = (None, 0);
    for (number, line) in (1u64..).zip(lines) {
        if let Err(cause) = parser.read(line) {
            first_fault.get_or_insert_with(|| format!("line {number}: {}", quoted(&cause)));
            faults += 1;
        }
    }
    let fault =
        first_fault.map(|fault| format!("{fault}; faulty lines that are skipped: {faults}"));
    (parser.entries.into_iter().collect(), fault)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn blocked(text: &str) -> (List, Option<String>) {
        parse(text, "blocked.txt", Purpose::Block)
    }

    #[test]
    fn comments_separators_and_letter_case_make_no_difference() {
        let clean = blocked("jo@a.example\nb.example\n192.0.2.0/24\nattachment:exe\n");
        for text in [
            "# Pests\r\n\r\n Jo@A.example # since May\r\n*.b.example.\r\n192.0.2.0/24\r\nAttachment:.EXE",
            "<jo@a.example>, \"@b.example\";192.0.2.0/24\tattachment:*.exe\r",
        ] {
            assert_eq!(blocked(text), clean);
        }
    }

    #[test]
    fn a_faulty_line_is_named_and_the_others_apply() {
        let (list, fault) = blocked("a.example\nb.example REJECT\n192.0.2\nc.example");
        assert_eq!(list, blocked("a.example\nc.example").0);
        let fault = fault.unwrap();
        assert!(
            fault.starts_with("line 2: \"REJECT\"") && fault.ends_with("skipped: 2"),
            "{fault}"
        );
    }

    #[test]
    fn each_list_takes_its_own_lines_of_spamassassins_configuration() {
        let text = "required_score 5.0\ntrusted_networks 192.0.2.0/24\nrewrite_header Subject *****SPAM*****\n\
                    whitelist_from jo@a.example *@b.example # partners\nWELCOMELIST_AUTH *@*.c.example\n\
                    whitelist_from_rcvd al@d.example relay.example\ndef_whitelist_from_dkim *@e.example signer.example\n\
                    blacklist_from *@f.example old@g.example\nblocklist-from *.zip\nunblacklist_from old@g.example\n\
                    ifplugin Mail::SpamAssassin::Plugin::Shortcircuit\nendif";
        assert_eq!(
            parse(text, "local.cf", Purpose::Allow),
            blocked("jo@a.example b.example c.example al@d.example e.example")
        );
        assert_eq!(blocked(text), blocked("f.example .zip"));
        assert_eq!(parse("use_bayes 1", "local.cf", Purpose::Block), (List::default(), None));
    }

    #[test]
    fn what_spamassassin_lists_and_we_cannot_is_reported() {
        let (list, fault) =
            blocked("blacklist_from news*@a.example b.example\nblacklist_to jo@c.example");
        assert_eq!(list, blocked("b.example").0);
        let fault = fault.unwrap();
        assert!(fault.contains("\"news*@a.example\"") && fault.ends_with("skipped: 2"), "{fault}");
    }

    #[test]
    fn rspamds_maps_are_read_where_they_name_an_address_a_domain_or_a_network() {
        for (theirs, ours) in [
            (r"/^.*@a\.example$/i", "a.example"),
            (r"/\@a\.example/", "a.example"),
            (r"/^jo\.b@a\-b\.example$/", "jo.b@a-b.example"),
            (r"/(^|\.)a\.example$/i", "a.example"),
            (r"/.+\.zip$/", ".zip"),
            ("[2001:db8::]/32", "2001:db8::/32"),
        ] {
            assert_eq!(blocked(theirs), (blocked(ours).0, None), "{theirs}");
        }
    }

    #[test]
    fn no_other_pattern_is_guessed_at() {
        for pattern in [
            r"/casino/",
            r"/^mail\./",
            r"/^news\.letter/",
            r"/^info@/",
            r"/.*/",
            r"/^.*-news@a\.example$/",
            r"/@(a|b)\.example$/",
            r"/@a\d\.example$/",
            "*-bounces@a.example",
            "*@*",
            "*@*.*",
            "a.example both:1.0",
        ] {
            let (list, fault) = blocked(pattern);
            assert!(list.is_empty() && fault.is_some(), "{pattern}");
        }
    }
}
