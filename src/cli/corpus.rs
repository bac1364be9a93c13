//! Loads what `eval` and `tune` work on: an index, folders of ham and spam, a Maildir or a LIBSVM file.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use anyhow::{Context, Result, bail, ensure};
use rayon::prelude::*;

use super::config::{Config, resolve};
use super::inputs::Inputs;
use super::text_file::{quoted, read_text};
use crate::evaluate::classes::{Dataset, Rows, libsvm};
use crate::evaluate::{self, Sample};
use crate::features::{Envelope, ParsedMessage};
use crate::lessons::{INBOX, Time, is_archive};
use crate::mailbox::labelled_files;
use crate::message::mbox::is_mbox;
use crate::model::{Class, sorter};

#[derive(clap::Args)]
pub(super) struct Source {
    /// An index of `LABEL PATH` lines in order of arrival, a Maildir with its Junk, a LIBSVM file,
    /// or `TOKEN<tab>TAG` lines for the tagger of names.
    /// The labels are spam and ham, or the names of folders
    #[arg(value_name = "INDEX", required_unless_present = "ham", conflicts_with_all = ["ham", "spam"])]
    pub path: Option<PathBuf>,
    /// Files, folders or mboxes of wanted mail, in place of an index
    #[arg(long, value_name = "PATH", num_args = 1.., requires = "spam")]
    ham: Vec<PathBuf>,
    /// Files, folders or mboxes of spam, in place of an index
    #[arg(long, value_name = "PATH", num_args = 1.., requires = "ham")]
    spam: Vec<PathBuf>,
    /// Take a Maildir's folders for the classes, and leave out its spam
    #[arg(long, conflicts_with = "ham")]
    by_folder: bool,
}

/// What a source holds.
pub(super) enum Corpus {
    /// Files of mail with their labels.
    Mail(Listing),
    /// The rows of a LIBSVM file.
    Numbers(Dataset),
}

/// Files of mail with their labels.
pub(super) struct Listing {
    files: Vec<(PathBuf, String)>,
    /// Whether they stand in order of arrival.
    is_ordered: bool,
}

/// A line's label, in lower case, and its path. A label with spaces is quoted or ends at a tab.
fn split_entry(line: &str) -> (String, &str) {
    let is_gap = |c: char| c.is_whitespace() || matches!(c, ',' | ';');
    let in_quotes = line.strip_prefix('"').and_then(|rest| rest.split_once('"'));
    let split = in_quotes.or_else(|| line.split_once('\t')).or_else(|| line.split_once(is_gap));
    let (label, path) = split.unwrap_or((line, ""));
    let label = label.trim_matches(is_gap).trim_end_matches(':');
    (label.to_lowercase(), path.trim_matches(is_gap).trim_matches(['"', '\'']))
}

/// The files that an index lists, in its order.
fn read_index(index: &Path, lines: &[(usize, &str)]) -> Result<Vec<(PathBuf, String)>> {
    // Among spam and ham, a stray label is a slip of the finger and no third class.
    let plain =
        lines.iter().filter(|(_, line)| Class::named(&split_entry(line).0).is_some()).count();
    let is_plain =
        plain > 0 && lines.len() - plain <= (lines.len() / 20).max(lines.len().min(30) / 10).max(1);
    let entry = |&(number, line): &(usize, &str)| {
        let (label, path) = split_entry(line);
        if label.is_empty() || path.is_empty() || (is_plain && Class::named(&label).is_none()) {
            let expected = if is_plain { "`spam PATH` or `ham PATH`" } else { "`LABEL PATH`" };
            bail!("line {number}: expected {expected}, found {:?}", quoted(line));
        }
        let beside = |path: &str| resolve(index.parent().unwrap_or(Path::new("")), Path::new(path));
        let found = [beside(path), beside(&path.replace('\\', "/"))]
            .into_iter()
            .find(|path| path.is_file());
        let missing = || {
            let file = beside(quoted(path));
            format!(
                "line {number}: there is no file {}; a line is `LABEL PATH`, or in a LIBSVM file `1 3:0.25 7:1`",
                file.display()
            )
        };
        Ok((found.with_context(missing)?, label))
    };
    lines.iter().map(entry).collect()
}

fn read_file(path: &Path) -> Result<Corpus> {
    let text = read_text(path)?;
    ensure!(
        !is_mbox(text.as_bytes()),
        "it is an mbox, which has no labels; name mboxes with --ham and --spam"
    );
    let lines = (1..).zip(text.split(if text.contains('\n') { '\n' } else { '\r' }).map(str::trim));
    let lines: Vec<_> =
        lines.filter(|(_, line)| !line.is_empty() && !line.starts_with('#')).collect();
    ensure!(!lines.is_empty(), "it is empty");
    Ok(match libsvm::is_meant(&lines) {
        true => Corpus::Numbers(libsvm::read(&lines)?),
        false => Corpus::Mail(Listing { files: read_index(path, &lines)?, is_ordered: true }),
    })
}

impl Source {
    /// What a report calls it.
    pub fn title(&self) -> String {
        self.path.as_ref().map_or("your folders".into(), |path| path.display().to_string())
    }

    pub fn open(&self, config: &Config) -> Result<Corpus> {
        let mut files = Vec::new();
        match &self.path {
            Some(maildir) if maildir.is_dir() => {
                for (path, class, folder) in labelled_files(maildir, &config.watch.folders)? {
                    match (self.by_folder, class) {
                        (false, _) => files.push((path, class.name().into())),
                        (true, Class::Ham) if is_archive(&folder) => {
                            files.push((path, INBOX.into()))
                        }
                        (true, Class::Ham) => files.push((path, folder)),
                        (true, Class::Spam) => {}
                    }
                }
                // A copy in another fold would give the answer away.
                let (_spinner, mut seen) =
                    (super::progress::spinner("looking for copies"), HashSet::new());
                let hash =
                    |(path, _): &(PathBuf, String)| Some(blake3::hash(&std::fs::read(path).ok()?));
                let mut hashes = files.par_iter().map(hash).collect::<Vec<_>>().into_iter();
                files.retain(|_| hashes.next().flatten().is_none_or(|hash| seen.insert(hash)));
                ensure!(
                    !files.is_empty(),
                    "{} holds no mail that is read or filed",
                    maildir.display()
                );
            }
            Some(path) => {
                return read_file(path).with_context(|| format!("cannot use {}", path.display()));
            }
            None => {
                for (class, paths) in Class::BOTH.into_iter().zip([&self.ham, &self.spam]) {
                    let listed = Inputs::list_as(paths, class, &config.watch.folders)?.files;
                    files.extend(listed.into_iter().map(|path| (path, class.name().into())));
                }
            }
        }
        Ok(Corpus::Mail(Listing { files, is_ordered: false }))
    }
}

impl Corpus {
    /// Its rows, each with its class.
    pub fn into_dataset(self, config: &Config) -> Result<Dataset> {
        let listing = match self {
            Self::Numbers(data) => return Ok(data),
            Self::Mail(listing) => listing,
        };
        let (language, is_plain) = (config.model.sorting.language, listing.is_spam_and_ham());
        let messages = listing.read(config, |name, parsed, label| {
            let sample = Class::named(label)
                .filter(|_| is_plain)
                .map(|class| Sample::new(name, parsed, class));
            (label.to_owned(), sorter::count_terms(parsed, evaluate::key(), language), sample)
        })?;
        let (labels, terms, samples): (Vec<_>, _, Vec<_>) = messages.into_iter().collect();
        Dataset::new(
            &labels,
            Rows::Mail { terms, samples: samples.into_iter().flatten().collect() },
        )
    }
}

impl Listing {
    pub fn is_spam_and_ham(&self) -> bool {
        self.files.iter().all(|(_, label)| Class::named(label).is_some())
    }

    /// The filter's samples of spam and ham.
    pub fn samples(&self, config: &Config) -> Result<Vec<Sample>> {
        let sample = |name: String, parsed: &ParsedMessage, label: &str| {
            Some(Sample::new(name, parsed, Class::named(label)?))
        };
        let samples: Vec<_> = self.read(config, sample)?.into_iter().flatten().collect();
        for class in Class::BOTH {
            ensure!(
                samples.iter().any(|sample| sample.class == class),
                "there is no {} among these messages, and eval needs both",
                class.name()
            );
        }
        Ok(samples)
    }

    /// What `keep` makes of each message's name, reading and label, in order of arrival.
    fn read<T: Send>(
        &self,
        config: &Config,
        keep: impl Fn(String, &ParsedMessage, &str) -> T + Sync,
    ) -> Result<Vec<T>> {
        let (bar, mut kept) = (super::progress::counter("messages read"), Vec::new());
        let read = |number: usize, name: String, bytes: Vec<u8>| {
            let ((path, label), parsed) =
                (&self.files[number], config.trust.read(&bytes, &Envelope::default()));
            let written = || {
                Some(
                    path.metadata()
                        .ok()?
                        .modified()
                        .ok()?
                        .duration_since(UNIX_EPOCH)
                        .ok()?
                        .as_secs() as Time,
                )
            };
            // Files that were copied have lost their times, so the newest `Received` is asked first.
            let order = (!self.is_ordered).then(|| {
                (parsed.message.date().or_else(written).unwrap_or(0), parsed.message.digest())
            });
            (order, keep(name, &parsed, label))
        };
        Inputs::of(self.files.iter().map(|(path, _)| path.clone()).collect()).read(
            read,
            |batch| {
                bar.inc(batch.len() as u64);
                kept.extend(batch);
                Ok(())
            },
        )?;
        kept.sort_by_key(|&(order, _)| order);
        Ok(kept.into_iter().map(|(_, kept)| kept).collect())
    }
}
