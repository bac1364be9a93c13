//! The `[rules]` section of the configuration, and its sections for domains and mailboxes.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::entry::plain_address;
use super::list::List;
use super::list_file::ListFile;
use super::list_syntax::Purpose;
use crate::features;
use crate::model::SPAM_POINTS;

/// An SMTP reply has at most 512 bytes (RFC 5321, 4.5.3.1.5).
const MAX_TEXT_BYTES: usize = 400;

/// The rules for the site, for a domain or for a mailbox. What is unset follows the wider rules.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Rules {
    /// Hosts whose mail is never spam, senders whose authenticated mail is not, and attachments that are not blocked.
    pub(super) allow: List,
    /// Hosts, senders and attachments that always make mail spam.
    pub(super) block: List,
    pub(super) allow_files: Vec<ListFile>,
    pub(super) block_files: Vec<ListFile>,
    /// Mail with this many points is spam.
    pub(super) spam_score: Option<f64>,
    /// Mail with this many points is put on hold, where an entrance can do that.
    pub(super) hold_score: Option<f64>,
    /// Mail with this many points is refused, where an entrance can refuse it.
    pub(super) reject_score: Option<f64>,
    /// What the sender of refused mail is told.
    pub(super) reject_text: Option<String>,
    /// Whether doubtful mail from a stranger has to be sent again.
    pub(super) greylist: Option<bool>,
    /// Whether mail is refused that fails DMARC, if its domain asks for that.
    pub(super) obey_dmarc: Option<bool>,
    /// The rules for single domains and mailboxes.
    #[serde(rename = "for")]
    pub(super) narrower: HashMap<String, Rules>,
}

impl Rules {
    /// Puts names and paths into the form in which they are used, and says why a rule could never apply or
    /// would do harm. `can_authenticate` says whether any sender can be authenticated.
    pub fn prepare(
        &mut self,
        trust: &features::Settings,
        can_authenticate: bool,
        resolve: &impl Fn(&Path) -> PathBuf,
    ) -> Result<()> {
        self.prepare_own(SPAM_POINTS, trust, can_authenticate, resolve)?;
        let site_required = self.spam_score.unwrap_or(SPAM_POINTS);
        for (name, mut rules) in std::mem::take(&mut self.narrower) {
            ensure!(
                rules.narrower.is_empty() && !name.contains(['*', '?', ' ']),
                "[rules.for.{name:?}] must name one domain or mailbox, and have no sections of its own"
            );
            rules
                .prepare_own(site_required, trust, can_authenticate, resolve)
                .with_context(|| format!("in the rules for {name}"))?;
            let is_new =
                self.narrower.insert(plain_address(name.trim_start_matches('@')), rules).is_none();
            ensure!(is_new, "there are two sections of rules for {name}");
        }
        Ok(())
    }

    fn prepare_own(
        &mut self,
        usual_required: f64,
        trust: &features::Settings,
        can_authenticate: bool,
        resolve: &impl Fn(&Path) -> PathBuf,
    ) -> Result<()> {
        let required = self.spam_score.unwrap_or(usual_required);
        ensure!(
            (1.0..100.0).contains(&required),
            "spam_score is {required}, and must be from 1 to 99"
        );
        for (name, points) in [("reject_score", self.reject_score), ("hold_score", self.hold_score)]
        {
            ensure!(
                points.is_none_or(|points| points >= required),
                "{name} must be {required:.1} or more, or it would stop mail that is not even spam"
            );
        }
        let is_line = |text: &String| {
            (1..=MAX_TEXT_BYTES).contains(&text.len())
                && text.bytes().all(|byte| matches!(byte, b' '..=b'~'))
        };
        ensure!(
            self.reject_text.as_ref().is_none_or(is_line),
            "reject_text must be one line of at most {MAX_TEXT_BYTES} ASCII characters"
        );
        ensure!(
            can_authenticate || !self.allow.has_senders(),
            "`allow` counts only for authenticated mail, so it needs `resolver` under [dns], or authentication_hosts under [trust]"
        );
        for network in self.allow.networks().iter().chain(self.block.networks()) {
            ensure!(
                !network.ends().into_iter().all(|end| trust.is_own(end)),
                "a rule names {network}, which is private or among `relays`; rules apply to the first host \
                 outside the site, so name that one"
            );
        }
        for file in self.allow_files.iter_mut().chain(&mut self.block_files) {
            file.path = resolve(&file.path);
        }
        self.block_files.iter_mut().for_each(|file| file.purpose = Purpose::Block);
        Ok(())
    }

    fn all(&self) -> impl Iterator<Item = &Self> {
        [self].into_iter().chain(self.narrower.values())
    }

    /// Whether any section obeys DMARC.
    pub fn needs_dns(&self) -> bool {
        self.all().any(|rules| rules.obey_dmarc == Some(true))
    }

    fn files(&self) -> impl Iterator<Item = &ListFile> {
        self.all().flat_map(|rules| rules.allow_files.iter().chain(&rules.block_files))
    }

    /// Takes over the entries that earlier rules have read, so that a reload loses none while a file is missing.
    pub fn keep_entries_of(&mut self, earlier: &Self) {
        for file in self.allow_files.iter_mut().chain(&mut self.block_files) {
            if let Some(same) = earlier.files().find(|it| *it == file) {
                file.clone_from(same);
            }
        }
        self.narrower.values_mut().for_each(|rules| rules.keep_entries_of(earlier));
    }

    /// Reads the list files that have changed, and says what is wrong with any.
    pub fn refresh_files(&self, can_authenticate: bool) -> Vec<anyhow::Error> {
        let mut faults: Vec<_> = self.files().filter_map(|file| file.refresh().err()).collect();
        let allowing = self.all().flat_map(|rules| &rules.allow_files);
        faults.extend(allowing.filter(|file| !can_authenticate && file.list().has_senders()).map(
            |file| {
                anyhow::anyhow!(
                    "the senders in {} count only when authenticated; set `resolver` under [dns]",
                    file.path.display()
                )
            },
        ));
        faults
    }
}
