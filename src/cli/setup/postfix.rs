//! Asks Postfix for its domains and its mail's place, and adds mailweir to its milters.

use std::path::Path;

use anyhow::{Context, Result};

use super::programs::{is_installed, output};
use crate::server::Address;
use crate::text_file::read_text;

/// `mailweir-milter.socket` is in this queue folder.
const USUAL_QUEUE: &str = "/var/spool/postfix";
/// That socket, as Postfix finds it in or out of its chroot.
pub(super) const UNIT_SOCKET: &str = "unix:mailweir/milter.sock";
/// The copy of main.cf that is made before the first edit.
const BACKUP: &str = "main.cf.before-mailweir";
/// The tables that are made from a text file of the same name.
const TEXT_TABLES: [&str; 6] = ["hash", "btree", "lmdb", "cdb", "dbm", "texthash"];

pub(super) struct Postfix {
    pub version: String,
    /// The entries of the lists of domains whose mail ends here.
    destinations: Vec<String>,
    /// Where below a home it delivers, if that is a Maildir.
    pub home_maildir: Option<String>,
    /// The folder of the users' mailboxes, if those are Maildirs.
    pub spool: Option<String>,
    /// The folder under which it delivers for virtual domains.
    pub virtual_base: Option<String>,
    pub has_usual_queue: bool,
    /// `smtpd_milters`, with its variables expanded.
    milters: String,
}

/// The entries of one of Postfix's lists. What is in braces stays together.
fn entries(list: &str) -> Vec<&str> {
    let mut depth = 0;
    let is_gap = |c: char| {
        depth += i32::from(c == '{') - i32::from(c == '}');
        depth == 0 && (c == ',' || c.is_whitespace())
    };
    list.split(is_gap).filter(|entry| !entry.is_empty()).collect()
}

fn in_braces(entry: &str) -> Option<&str> {
    entry.strip_prefix('{')?.strip_suffix('}')
}

/// The names that an entry stands for, unless it is a table that cannot be listed, as SQL's are.
fn names(entry: &str) -> Option<Vec<String>> {
    let lines = |path: &str| {
        let text = read_text(Path::new(path)).ok()?;
        Some(text.lines().filter(|line| !line.trim().starts_with('#')).map(String::from).collect())
    };
    let key = |pair: &str| pair.split([' ', '\t', '=']).next().unwrap_or_default().to_owned();
    match entry.trim_start_matches("proxy:").split_once(':') {
        None if entry.starts_with('/') => lines(entry).map(|lines: Vec<String>| {
            entries(&lines.join("\n")).into_iter().map(String::from).collect()
        }),
        None => Some(vec![entry.into()]),
        Some(("inline", table)) => {
            let pairs = entries(in_braces(table)?).into_iter();
            Some(pairs.map(|pair| key(in_braces(pair).unwrap_or(pair).trim())).collect())
        }
        Some((kind, path)) if TEXT_TABLES.contains(&kind) => {
            Some(lines(path)?.iter().map(|line| key(line)).collect())
        }
        Some(_) => None,
    }
}

/// The lines of main.cf that add a milter, given the present values as they are written.
fn milter_lines(milter: &str, smtpd: &str, non_smtpd: &str) -> Vec<String> {
    // Only this milter's absence lets mail pass. A signer or a virus scanner keeps the site's default action.
    let ours = format!("{{ {milter}, default_action=accept }}");
    let all = if smtpd.is_empty() { ours } else { format!("{smtpd}, {ours}") };
    let mut lines = vec![format!("smtpd_milters = {all}")];
    // Mail from this host's own programs is not to be scored just because it is signed.
    let spellings = ["$smtpd_milters", "${smtpd_milters}", "$(smtpd_milters)"];
    let pinned = spellings.iter().fold(non_smtpd.to_owned(), |all, name| all.replace(name, smtpd));
    if pinned != non_smtpd {
        lines.push(format!("non_smtpd_milters = {pinned}"));
    }
    lines
}

impl Postfix {
    pub fn find() -> Result<Option<Self>> {
        if !is_installed("postconf") {
            return Ok(None);
        }
        let text = output(
            "postconf",
            &[
                "-x",
                "mail_version",
                "mydestination",
                "virtual_mailbox_domains",
                "virtual_alias_domains",
                "home_mailbox",
                "mail_spool_directory",
                "virtual_mailbox_base",
                "queue_directory",
                "smtpd_milters",
            ],
        )?;
        Ok(Some(Self::read(&text)))
    }

    fn read(text: &str) -> Self {
        let value = |name: &str| {
            let value = text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(" ="));
            value.unwrap_or_default().trim()
        };
        let lists = ["mydestination", "virtual_mailbox_domains", "virtual_alias_domains"];
        Self {
            version: value("mail_version").into(),
            destinations: lists.map(value).into_iter().flat_map(entries).map(Into::into).collect(),
            // A final slash means Maildir.
            home_maildir: value("home_mailbox").strip_suffix('/').map(Into::into),
            spool: value("mail_spool_directory").strip_suffix('/').map(Into::into),
            virtual_base: Some(value("virtual_mailbox_base").into())
                .filter(|base: &String| base.starts_with('/')),
            has_usual_queue: Path::new(value("queue_directory")) == Path::new(USUAL_QUEUE),
            milters: value("smtpd_milters").into(),
        }
    }

    /// The names in its lists of domains. A table that cannot be listed is asked about each of the `candidates`.
    pub fn domains(&self, candidates: &[String]) -> Vec<String> {
        let listed = |entry: &String| {
            names(entry).unwrap_or_else(|| {
                let table = entry.trim_start_matches("proxy:");
                let has = |name: &&String| output("postmap", &["-q", name, "--", table]).is_ok();
                candidates.iter().filter(has).cloned().collect()
            })
        };
        self.destinations.iter().flat_map(listed).collect()
    }

    /// Whether `smtpd_milters` has this one, in any spelling.
    pub fn has_milter(&self, milter: &str) -> bool {
        let address = |text: &str| match text.parse() {
            Ok(Address::Unix(path)) => Some(Address::Unix(Path::new(USUAL_QUEUE).join(path))),
            other => other.ok(),
        };
        entries(&self.milters).into_iter().any(|entry| {
            let first = entries(in_braces(entry).unwrap_or(entry)).first().copied();
            first.and_then(address).is_some_and(|found| Some(found) == address(milter))
        })
    }

    /// The lines of main.cf that make this its last milter.
    pub fn lines_for(&self, milter: &str) -> Result<Vec<String>> {
        let written = |name| output("postconf", &["-h", name]);
        Ok(milter_lines(milter, &written("smtpd_milters")?, &written("non_smtpd_milters")?))
    }

    /// Sets these lines in main.cf, and reloads Postfix if it runs. Returns the path of the old file's copy.
    pub fn edit(&self, lines: &[String]) -> Result<String> {
        let folder = output("postconf", &["-h", "config_directory"])?;
        let backup = format!("{folder}/{BACKUP}");
        if !Path::new(&backup).exists() {
            std::fs::copy(format!("{folder}/main.cf"), &backup)
                .with_context(|| format!("cannot copy main.cf to {backup}, so it is unchanged"))?;
        }
        let arguments: Vec<_> =
            ["-e"].into_iter().chain(lines.iter().map(|line| &**line)).collect();
        output("postconf", &arguments)?;
        if output("postfix", &["status"]).is_ok() {
            output("postfix", &["reload"])?;
        }
        Ok(backup)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn domains_come_from_names_files_and_tables() {
        let folder = tempfile::tempdir().unwrap();
        let [plain, table] = ["plain", "table"].map(|name| folder.path().join(name));
        std::fs::write(&plain, "# old.example\nb.example, c.example\n").unwrap();
        std::fs::write(&table, "d.example\tok\n# old.example ok\ne.example ok\n").unwrap();
        let postfix = Postfix::read(&format!(
            "mydestination = a.example,{}\nvirtual_mailbox_domains = proxy:hash:{}\n\
             virtual_alias_domains = inline:{{ f.example=x, {{ g.example = y z }} }} mysql:/x.cf",
            plain.display(),
            table.display()
        ));
        let expected = ["a", "b", "c", "d", "e", "f", "g"].map(|name| format!("{name}.example"));
        assert_eq!(postfix.domains(&[]), expected);
    }

    #[test]
    fn only_a_final_slash_means_maildir() {
        let postfix = Postfix::read("home_mailbox = Maildir/\nmail_spool_directory = /var/mail");
        assert_eq!((postfix.home_maildir.as_deref(), postfix.spool), (Some("Maildir"), None));
    }

    #[test]
    fn a_milter_is_known_in_any_spelling() {
        let postfix = Postfix::read(
            "smtpd_milters = inet:localhost:8891 {unix:/var/spool/postfix/mailweir/milter.sock, a=b}",
        );
        assert!(postfix.has_milter("inet:127.0.0.1:8891") && postfix.has_milter(UNIT_SOCKET));
        assert!(!postfix.has_milter("inet:127.0.0.1:889"));
    }

    #[test]
    fn other_milters_stay_first_and_keep_local_mail_to_themselves() {
        assert_eq!(milter_lines("M", "", ""), ["smtpd_milters = { M, default_action=accept }"]);
        assert_eq!(
            milter_lines("M", "$dkim", "${smtpd_milters}"),
            ["smtpd_milters = $dkim, { M, default_action=accept }", "non_smtpd_milters = $dkim"]
        );
    }
}
