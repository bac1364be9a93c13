//! Loads what `eval` and `tune` work on: an index, folders of ham and spam, a Maildir or a LIBSVM file.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;

use super::config::Config;
use super::corpus_index::{Entry, SENT, read_index};
use super::inputs::Inputs;
use crate::engine::{Noting, Reader, Trace};
use crate::evaluate::classes::{Dataset, Rows, libsvm};
use crate::evaluate::{self, Sample};
use crate::features::{Envelope, ParsedMessage};
use crate::lessons::{INBOX, Time, is_archive};
use crate::mailbox::{MaildirMail, labelled_files};
use crate::message::Message;
use crate::message::mbox::is_mbox;
use crate::model::{Class, sorter};
use crate::store::MailboxName;
use crate::text_file::read_text;

#[derive(clap::Args)]
pub(super) struct Source {
    /// An index of `LABEL PATH` lines in order of arrival, a Maildir with its Junk, a LIBSVM file,
    /// or `TOKEN<tab>TAG` lines for the tagger of names.
    /// The labels are spam and ham, or the names of folders
    #[arg(value_name = "INDEX", required_unless_present = "ham", conflicts_with_all = ["ham", "spam"])]
    pub path: Option<PathBuf>,
    /// Further Maildirs. Each is a mailbox of its own
    #[arg(value_name = "MAILDIR")]
    more: Vec<PathBuf>,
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
    files: Vec<Entry>,
    /// Whether they stand in order of arrival.
    is_ordered: bool,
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

    /// The mail in a Maildir that has a label, and the messages in its Sent folder.
    fn list_maildir(&self, maildir: &Path, config: &Config) -> Result<Vec<Entry>> {
        let MaildirMail { mailbox, files, sent } = labelled_files(maildir, &config.watch.folders)?;
        // Folders are told apart within one mailbox, so neither its name nor its sent mail matter there.
        let (mailbox, mut entries) =
            (MailboxName::new(&mailbox).filter(|_| !self.by_folder), Vec::new());
        let entry =
            |path, label: &str| Entry { mailbox: mailbox.clone(), ..Entry::new(path, label) };
        for (path, class, folder) in files {
            match (self.by_folder, class) {
                (false, _) => entries.push(entry(path, class.name())),
                (true, Class::Ham) if is_archive(&folder) => entries.push(entry(path, INBOX)),
                (true, Class::Ham) => entries.push(entry(path, &folder)),
                (true, Class::Spam) => {}
            }
        }
        ensure!(!entries.is_empty(), "{} holds no mail that is read or filed", maildir.display());
        entries.extend(sent.into_iter().map(|path| entry(path, SENT)).filter(Entry::is_sent));
        Ok(entries)
    }

    pub fn open(&self, config: &Config) -> Result<Corpus> {
        let mut files = Vec::new();
        match &self.path {
            Some(maildir) if maildir.is_dir() => {
                for maildir in std::iter::once(maildir).chain(&self.more) {
                    files.extend(self.list_maildir(maildir, config)?);
                }
                // A copy in another fold would give the answer away.
                let (_spinner, mut seen) =
                    (super::progress::spinner("looking for copies"), HashSet::new());
                let hash = |entry: &Entry| {
                    let bytes = (!entry.is_sent()).then(|| std::fs::read(&entry.path).ok())??;
                    Some(blake3::hash(&bytes))
                };
                let mut hashes = files.par_iter().map(hash).collect::<Vec<_>>().into_iter();
                files.retain(|_| hashes.next().flatten().is_none_or(|hash| seen.insert(hash)));
            }
            Some(path) => {
                ensure!(
                    self.more.is_empty(),
                    "{} is not a Maildir, and only Maildirs can be named together",
                    path.display()
                );
                return read_file(path).with_context(|| format!("cannot use {}", path.display()));
            }
            None => {
                for (class, paths) in Class::BOTH.into_iter().zip([&self.ham, &self.spam]) {
                    let listed = Inputs::list_as(paths, class, &config.watch.folders)?.files;
                    files.extend(listed.into_iter().map(|path| Entry::new(path, class.name())));
                }
            }
        }
        Ok(Corpus::Mail(Listing { files, is_ordered: false }))
    }
}

/// A message that has been read, with its evidence.
struct Labelled<'a> {
    name: String,
    parsed: &'a ParsedMessage,
    label: &'a str,
    mailbox: Option<&'a str>,
    reader: &'a Reader,
    arrived: Option<Time>,
}

impl Labelled<'_> {
    /// Its sample, if it is spam or ham.
    fn sample(self, config: &Config) -> Option<Sample> {
        let Self { name, parsed, label, mailbox, reader, arrived } = self;
        let names =
            mailbox.map(|it| reader.directory.names_of(it, &parsed.message)).unwrap_or_default();
        let ruling = config.rules.policy(names.iter().map(String::as_str)).ruling(parsed);
        let owner = reader.directory.mailboxes.owner(mailbox);
        Some(Sample { ruling, owner, arrived, ..Sample::new(name, parsed, Class::named(label)?) })
    }
}

/// When a message came. Files that were copied have lost their times, so its headers are preferred.
fn arrival(message: &Message, path: &Path) -> Time {
    let written = || path.metadata().ok()?.modified().ok()?.duration_since(UNIX_EPOCH).ok();
    message.date().or_else(|| Some(written()?.as_secs() as Time)).unwrap_or(0)
}

impl Corpus {
    /// Its rows, each with its class.
    pub fn into_dataset(self, config: &Config) -> Result<Dataset> {
        let listing = match self {
            Self::Numbers(data) => return Ok(data),
            Self::Mail(listing) => listing,
        };
        let (language, is_plain) = (config.model.sorting.language, listing.is_spam_and_ham());
        let messages = listing.read(&*listing.reader(config)?, |message| {
            let terms = sorter::count_terms(message.parsed, evaluate::key(), language);
            (message.label.to_owned(), terms, is_plain.then(|| message.sample(config)).flatten())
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
        self.files.iter().all(|entry| entry.is_sent() || Class::named(&entry.label).is_some())
    }

    /// The filter's samples of spam and ham.
    pub fn samples(&self, config: &Config) -> Result<Vec<Sample>> {
        let reader = self.reader(config)?;
        let traffic = &reader.directory.traffic;
        let sample = |message: Labelled<'_>| {
            let trace = message.arrived.map(|at| (traffic.trace(message.parsed), at));
            Some((trace, message.mailbox.map(String::from), message.sample(config)?))
        };
        // Messages are read side by side, but the traffic has to see them in order.
        let with_traffic =
            |(trace, mailbox, mut sample): (Option<(Trace, Time)>, Option<String>, Sample)| {
                if let Some((trace, arrived)) = trace {
                    traffic.note_running(arrived);
                    let found = traffic.observe(
                        &trace,
                        mailbox.as_deref().as_slice(),
                        arrived,
                        Noting::Yes,
                    );
                    Arc::make_mut(&mut sample.tokens).add_traffic(found);
                }
                sample
            };
        let samples: Vec<_> =
            self.read(&reader, sample)?.into_iter().flatten().map(with_traffic).collect();
        for class in Class::BOTH {
            ensure!(
                samples.iter().any(|sample| sample.class == class),
                "there is no {} among these messages, and eval needs both",
                class.name()
            );
        }
        Ok(samples)
    }

    /// A reader that knows the mailboxes, and when each first wrote to whom.
    fn reader(&self, config: &Config) -> Result<Arc<Reader>> {
        if let Some(fault) = config.engine().refresh_lists().pop() {
            return Err(fault);
        }
        let reader = Reader::standalone(config.engine(), evaluate::key());
        let directory = &reader.directory;
        self.files
            .iter()
            .flat_map(|entry| &entry.mailbox)
            .for_each(|name| directory.mailboxes.add(name));
        let letters: Vec<_> = self.files.iter().filter(|entry| entry.is_sent()).collect();
        let note = |number: usize, _, bytes: Vec<u8>| {
            let (Entry { path, mailbox, .. }, letter) =
                (letters[number], reader.read(&bytes, &Envelope::default()).message);
            mailbox
                .iter()
                .for_each(|name| directory.note_sent(name, &letter, arrival(&letter, path)));
        };
        Inputs::of(letters.iter().map(|entry| entry.path.clone()).collect())
            .read(note, |_| Ok(()))?;
        Ok(reader)
    }

    /// What `keep` makes of each message that was received, in order of arrival.
    fn read<T: Send>(
        &self,
        reader: &Reader,
        keep: impl Fn(Labelled<'_>) -> T + Sync,
    ) -> Result<Vec<T>> {
        let (bar, mut kept) = (super::progress::counter("messages read"), Vec::new());
        let received: Vec<_> = self.files.iter().filter(|entry| !entry.is_sent()).collect();
        let read = |number: usize, name: String, bytes: Vec<u8>| {
            let Entry { path, label, mailbox, envelope } = received[number];
            let recipients = mailbox.iter().map(ToString::to_string).collect();
            let mut parsed = reader
                .read(&bytes, &Envelope { recipients, ..envelope.clone().unwrap_or_default() });
            let (mailbox, time) = (mailbox.as_deref(), arrival(&parsed.message, path));
            reader.gather_evidence(&mut parsed, mailbox, time);
            let order = (!self.is_ordered).then(|| (time, parsed.message.digest()));
            // An index of only labels and paths gives an order, and no times.
            let arrived =
                (!self.is_ordered || mailbox.is_some() || envelope.is_some()).then_some(time);
            (order, keep(Labelled { name, parsed: &parsed, label, mailbox, reader, arrived }))
        };
        Inputs::of(received.iter().map(|entry| entry.path.clone()).collect()).read(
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
