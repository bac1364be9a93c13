//! Finds the patterns that cover this machine's Maildirs, and who owns those.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use uzers::os::unix::UserExt;

use crate::mailbox::named_maildirs;

/// Where virtual users' mail usually is.
const USUAL_BASES: [&str; 7] = [
    "/var/vmail",
    "/srv/vmail",
    "/home/vmail",
    "/var/mail/vhosts",
    "/var/mail/vmail",
    "/srv/mail",
    "/var/mail",
];
/// The usual layouts below such a folder, the shallowest first.
const LAYOUTS: [&str; 6] = ["*", "*/Maildir", "*/*", "*/*/Maildir", "*/*/mail", "*/*/*/Maildir"];
/// Users from this number on are people, unless they cannot log in.
const FIRST_PERSON: u32 = 1000;

/// Patterns, and the Maildirs that they match now.
#[derive(Default)]
pub(super) struct Mail {
    pub patterns: Vec<String>,
    /// Each mailbox's name and path.
    pub maildirs: Vec<(String, PathBuf)>,
}

/// The part of a pattern before its first wildcard.
fn base(pattern: &str) -> PathBuf {
    let is_fixed = |part: &&std::ffi::OsStr| !part.to_string_lossy().contains(['*', '?', '[']);
    Path::new(pattern).iter().take_while(is_fixed).collect()
}

impl Mail {
    pub fn at(patterns: &[String]) -> Self {
        Self { patterns: patterns.into(), maildirs: named_maildirs(patterns) }
    }

    /// Takes the patterns that the mail server's configuration gives. If those match nothing, it also
    /// looks in the usual places. It looks below `virtual_base` in any case.
    pub fn find(mut given: Vec<String>, virtual_base: Option<&str>) -> Self {
        let mut seen = BTreeSet::new();
        given.retain(|pattern| {
            let base = base(pattern);
            base.is_dir() && base.parent().is_some() && seen.insert(pattern.clone())
        });
        let mut mail = Self::at(&given);
        virtual_base.inspect(|base| mail.look_below(base));
        if !mail.maildirs.is_empty() {
            return mail;
        }
        let mut guessed = Self::default();
        USUAL_BASES.iter().for_each(|base| guessed.look_below(base));
        if given.is_empty() {
            guessed.try_pattern("/home/*/Maildir".into());
        }
        // Debian's Dovecot names the homes also where a database of users overrules that.
        given.retain(|pattern| guessed.maildirs.is_empty() || !pattern.starts_with("/home/*"));
        guessed.patterns.extend(given);
        guessed
    }

    fn look_below(&mut self, base: &str) {
        let base = glob::Pattern::escape(base.trim_end_matches('/'));
        LAYOUTS.iter().for_each(|layout| self.try_pattern(format!("{base}/{layout}")));
    }

    /// Adds a pattern if it matches Maildirs, and none of those is known or is a folder of a known one.
    fn try_pattern(&mut self, pattern: String) {
        let found = named_maildirs(std::slice::from_ref(&pattern));
        let known: BTreeSet<_> = self.maildirs.iter().map(|(_, path)| &**path).collect();
        let is_known = |path: &Path| path.ancestors().any(|folder| known.contains(folder));
        if !found.is_empty() && !found.iter().any(|(_, path)| is_known(path)) {
            self.patterns.push(pattern);
            self.maildirs.extend(found);
        }
    }

    /// The folders in which the patterns match, without symlinks.
    pub fn bases(&self) -> BTreeSet<PathBuf> {
        self.patterns.iter().filter_map(|pattern| base(pattern).canonicalize().ok()).collect()
    }

    /// The account that owns all mail, and also the folders in which later Maildirs will be made.
    /// A person never counts, since the service's user can read all that it stores.
    pub fn sole_owner(&self) -> Option<String> {
        let paths = self.bases().into_iter().chain(self.maildirs.iter().map(|it| it.1.clone()));
        let mut owners: BTreeSet<_> = paths.map(|path| Some(path.metadata().ok()?.uid())).collect();
        let user = uzers::get_user_by_uid(owners.pop_first().filter(|_| owners.is_empty())??)?;
        let name = user.name().to_str()?;
        let is_service = user.uid() < FIRST_PERSON
            || name == "vmail"
            || ["nologin", "false"].iter().any(|shell| user.shell().ends_with(shell));
        (is_service && user.uid() != 0).then(|| name.into())
    }

    /// The domains in the mailboxes' names.
    pub fn domains(&self) -> Vec<String> {
        let domains = self.maildirs.iter().filter_map(|(name, _)| Some(name.rsplit_once('@')?.1));
        domains.collect::<BTreeSet<_>>().into_iter().map(Into::into).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_layout_is_found_once_and_a_folder_is_no_mailbox() {
        for (folders, layout) in [
            (["ana", "ana/Work", "ben"], "*"),
            (["ana/Maildir", "ana/Maildir/.Junk", "ben/Maildir"], "*/Maildir"),
            (["a.example/ana", "a.example/ana/mail", "b.example/ben"], "*/*"),
            (
                ["a.example/ana/Maildir", "a.example/ana/Maildir/A", "b.example/ben/Maildir"],
                "*/*/Maildir",
            ),
        ] {
            let base = tempfile::tempdir().unwrap();
            for folder in folders {
                std::fs::create_dir_all(base.path().join(folder).join("cur")).unwrap();
            }
            let mail = Mail::find(vec!["/no/such/*".into(), "/*/*".into()], base.path().to_str());
            assert_eq!(mail.patterns, [format!("{}/{layout}", base.path().display())]);
            assert_eq!(mail.maildirs.len(), 2);
        }
    }
}
