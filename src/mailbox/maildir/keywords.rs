//! Dovecot's keywords, for which each folder has letters of its own, listed in `dovecot-keywords`.
//!
//! A message that changes folders keeps its keywords, so the new folder's list may have to grow. That
//! is done as Dovecot does it: under the lock of the folder's UID list, and by replacing the file.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, SystemTime};

use rustix::fs::{self, AtFlags, Mode};

use super::open::{create, lock, open_regular};
use crate::lessons::Flags;

const LIST: &str = "dovecot-keywords";
const DRAFT: &str = "dovecot-keywords.mailweir";
const LOCK: &str = "dovecot-uidlist.lock";

/// What a folder's lower-case flag letters stand for.
#[derive(Default)]
pub(super) struct Keywords(Vec<(char, String)>);

impl Keywords {
    fn parse(file: &str) -> Self {
        let entry = |line: &str| {
            let (index, keyword) = line.split_once(' ')?;
            Some((('a'..='z').nth(index.parse().ok()?)?, keyword.trim().to_owned()))
        };
        Self(file.lines().filter_map(entry).collect())
    }

    /// Those of the folder in this directory.
    pub fn of(directory: &File) -> Self {
        Self::read(directory).unwrap_or_default()
    }

    fn read(directory: &File) -> io::Result<Self> {
        let mut text = String::new();
        if let Some((file, _)) = open_regular(directory, LIST)? {
            file.take(16 << 10).read_to_string(&mut text)?;
        }
        Ok(Self::parse(&text))
    }

    fn keyword(&self, letter: char) -> Option<&str> {
        self.0.iter().find(|(known, _)| *known == letter).map(|(_, keyword)| keyword.as_str())
    }

    fn letter(&self, keyword: &str) -> Option<char> {
        self.0
            .iter()
            .find(|(_, known)| known.eq_ignore_ascii_case(keyword))
            .map(|&(letter, _)| letter)
    }

    /// The keywords among these flag letters.
    pub fn named<'a>(&'a self, letters: &'a str) -> impl Iterator<Item = &'a str> {
        letters.chars().filter_map(|letter| self.keyword(letter))
    }

    /// Whether every keyword letter is known. Dovecot writes its list after it renames the message.
    pub fn explain(&self, letters: &str) -> bool {
        letters.chars().all(|letter| !letter.is_ascii_lowercase() || self.keyword(letter).is_some())
    }

    pub fn flags(&self, letters: &str) -> Flags {
        Flags {
            seen: letters.contains('S'),
            answered: letters.contains('R'),
            deleted: letters.contains('T'),
            keyword: Flags::keyword_among(self.named(letters)),
        }
    }

    /// The same flags in another folder's letters. A keyword that it does not list is dropped.
    pub fn translate(&self, letters: &str, into: &Self) -> String {
        let translate = |letter: char| match self.keyword(letter) {
            Some(keyword) => into.letter(keyword),
            None => Some(letter).filter(|letter| !letter.is_ascii_lowercase()),
        };
        let mut letters: Vec<char> = letters.chars().filter_map(translate).collect();
        letters.sort_unstable();
        letters.into_iter().collect()
    }

    /// Gives letters to the keywords that lack one, while any of the 26 is free. Returns whether it gave any.
    fn extend(&mut self, wanted: &[&str]) -> bool {
        let before = self.0.len();
        for keyword in wanted {
            let free = ('a'..='z').find(|&letter| self.keyword(letter).is_none());
            if let (None, Some(letter)) = (self.letter(keyword), free) {
                self.0.push((letter, (*keyword).to_owned()));
            }
        }
        self.0.len() > before
    }

    /// Those of the folder in this directory, once it lists these too.
    pub fn including(directory: &File, wanted: &[&str]) -> io::Result<Self> {
        // A list that we cannot read must not be replaced, nor hold up the move.
        let Ok(mut listed) = Self::read(directory) else { return Ok(Self::default()) };
        if !listed.extend(wanted) {
            return Ok(listed);
        }
        lock(directory, LOCK)?;
        let outcome = Self::read(directory).and_then(|mut listed| {
            listed.extend(wanted);
            listed.write(directory).map(|()| listed)
        });
        fs::unlinkat(directory, LOCK, AtFlags::empty())?;
        outcome
    }

    fn write(&self, directory: &File) -> io::Result<()> {
        let line =
            |(letter, keyword): &(char, String)| format!("{} {keyword}\n", *letter as u8 - b'a');
        let _ = fs::unlinkat(directory, DRAFT, AtFlags::empty());
        let (mut draft, like) = (create(directory, DRAFT)?, directory.metadata()?);
        draft.write_all(self.0.iter().map(line).collect::<String>().as_bytes())?;
        // Dovecot reads the list again only if its time differs by a whole second.
        let old = open_regular(directory, LIST)?
            .map(|(old, _)| old.metadata()?.modified())
            .transpose()?;
        if let Some(later) = old.and_then(|old| old.checked_add(Duration::from_secs(1))) {
            draft.set_modified(later.max(SystemTime::now()))?;
        }
        // If it has to stay ours, its owner can still read and replace it. The folder keeps others out.
        fs::fchmod(&draft, Mode::from_raw_mode(0o644))?;
        let _ = std::os::unix::fs::fchown(&draft, Some(like.uid()), Some(like.gid()));
        draft.sync_all()?;
        Ok(fs::renameat(directory, DRAFT, directory, LIST)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keywords_get_the_letters_of_their_new_folder() {
        let (from, mut into) = (Keywords::parse("0 Work\n1 $Junk\n"), Keywords::parse("0 $junk\n"));
        assert_eq!(from.translate("Fab", &into), "Fa");
        assert!(into.extend(&from.named("Fab").collect::<Vec<_>>()));
        assert_eq!(into.keyword('b'), Some("Work"));
        assert_eq!([from.translate("Fa", &into), from.translate("Sb", &into)], ["Fb", "Sa"]);
        assert_eq!(from.flags("Sb").keyword, Some(crate::model::Class::Spam));
    }
}
