//! Asks Dovecot 2.3 or 2.4 how and where it keeps mail.

use std::path::Path;

use anyhow::Result;

use super::programs::{is_installed, output};

#[derive(Debug, PartialEq)]
pub(super) struct Dovecot {
    pub version: String,
    /// Such as `maildir`, `mdbox` or `mbox`. It is empty if Dovecot looks for itself.
    pub format: String,
    pub is_encrypted: bool,
    /// Whether the Inbox is outside the folder of the others. A Junk folder made beside it would never be seen.
    pub has_inbox_apart: bool,
    /// Patterns for its mail folders, as far as its configuration tells them.
    pub patterns: Vec<String>,
}

/// Turns a path with Dovecot's variables into a pattern.
fn pattern(template: &str) -> String {
    let part =
        |part: &str| if part.contains('%') { "*".into() } else { glob::Pattern::escape(part) };
    template.trim_end_matches('/').split('/').map(part).collect::<Vec<_>>().join("/")
}

/// The homes that the `userdb` sections give. Those in a database or a file do not show.
fn homes(settings: &str) -> Vec<&str> {
    let (mut homes, mut is_in_userdb) = (Vec::new(), false);
    for line in settings.lines() {
        if !line.starts_with(' ') {
            is_in_userdb = line.starts_with("userdb");
        }
        if !is_in_userdb {
            continue;
        }
        match line.trim().split_once(" = ").unwrap_or((line, "")) {
            ("userdb passwd {", _) | ("driver", "passwd") => homes.push("/home/%u"),
            ("home" | "home:default", home) => homes.push(home),
            (_, fields) => homes.extend(fields.split(' ').find_map(|it| it.strip_prefix("home="))),
        }
    }
    homes
}

impl Dovecot {
    pub fn find() -> Result<Option<Self>> {
        is_installed("doveconf").then(|| Ok(Self::read(&output("doveconf", &["-n"])?))).transpose()
    }

    /// Reads what `doveconf -n` prints.
    fn read(settings: &str) -> Self {
        let value = |name: &str| {
            settings.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(" = "))
        };
        let (format, path, inbox) = match value("mail_location") {
            Some(location) => {
                let mut parts = location.split(':');
                (parts.next(), parts.next(), parts.find_map(|part| part.strip_prefix("INBOX=")))
            }
            None => (value("mail_driver"), value("mail_path"), value("mail_inbox_path")),
        };
        let spelt_alike = |path: &str| path.replace("%{home}", "~").replace("%h", "~");
        let path = spelt_alike(path.unwrap_or("~/Maildir"));
        let inbox = inbox.map(spelt_alike).filter(|inbox| inbox.starts_with(['/', '~']));
        let mut homes = homes(settings);
        if homes.is_empty() {
            homes.extend(value("mail_home"));
        }
        let paths = match path.strip_prefix('~') {
            Some(rest) => {
                homes.iter().map(|home| [home.trim_end_matches('/'), rest].concat()).collect()
            }
            None => vec![path.clone()],
        };
        let paths = paths.iter().filter(|path| path.starts_with('/'));
        Self {
            version: settings.split_whitespace().nth(1).unwrap_or_default().into(),
            format: format.unwrap_or_default().into(),
            is_encrypted: settings.contains("mail_crypt"),
            has_inbox_apart: format == Some("maildir")
                && inbox.is_some_and(|inbox| !Path::new(&inbox).starts_with(&path)),
            patterns: paths.map(|path| pattern(path)).collect(),
        }
    }

    /// Whether its mail cannot be watched on disk.
    pub fn is_opaque(&self) -> bool {
        self.is_encrypted
            || self.has_inbox_apart
            || !["", "auto", "maildir", "mbox"].contains(&&*self.format)
    }

    /// Such as `2.4`, which names the folder of its files for IMAPSieve.
    pub fn series(&self) -> String {
        self.version.split('.').take(2).collect::<Vec<_>>().join(".")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_versions_tell_where_mail_is() {
        for (settings, expected) in [
            ("mail_location = maildir:/srv/[a]/%d/%Ln/:LAYOUT=fs", &["/srv/[[]a[]]/*/*"][..]),
            (
                "mail_location = maildir:~/Maildir\nuserdb {\n  driver = passwd\n}",
                &["/home/*/Maildir"],
            ),
            (
                "mail_location = maildir:%h/m\nuserdb {\n  args = uid=vmail home=/v/%d/%n\n}",
                &["/v/*/*/m"],
            ),
            ("mail_location = maildir:~/Maildir\nuserdb {\n  driver = sql\n}", &[]),
            (
                "mail_driver = maildir\nmail_home = /home/%{user | username}\nmail_inbox_path = ~/m/.INBOX\nmail_path = %{home}/m",
                &["/home/*/m"],
            ),
            (
                "mail_driver = maildir\nmail_home = /home/%{user}\nmail_path = ~/m\n\
                 userdb static {\n  fields {\n    home = /v/%{user | domain}/%{user}\n  }\n}",
                &["/v/*/*/m"],
            ),
        ] {
            let dovecot = Dovecot::read(&format!("# 2.4.1-4 (7d8c): dovecot.conf\n{settings}"));
            assert_eq!(dovecot.patterns, expected, "{settings}");
            assert_eq!((dovecot.series(), dovecot.is_opaque()), ("2.4".into(), false));
        }
    }

    #[test]
    fn mdbox_encrypted_mail_and_an_inbox_apart_cannot_be_watched() {
        for settings in [
            "mail_location = mdbox:~/mdbox",
            "mail_driver = sdbox",
            "mail_location = maildir:~/Maildir:LAYOUT=fs:INBOX=/var/mail/%u",
            "mail_driver = maildir\nmail_inbox_path = /var/mail/%{user}\nmail_path = ~/Maildir",
            "mail_location = maildir:~/Maildir\nmail_plugins = zlib mail_crypt",
            "mail_driver = maildir\nmail_plugins {\n  mail_crypt = yes\n}",
        ] {
            assert!(Dovecot::read(settings).is_opaque(), "{settings}");
        }
    }
}
