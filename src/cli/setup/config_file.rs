//! Edits the configuration file. Its comments and layout stay, and a result that the daemon would
//! refuse is never written.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use toml_edit::{Array, DocumentMut, Item, Table, Value};

use super::files::Change;
use crate::cli::config::Config;
use crate::text_file::read_text;

/// A new file starts as the example, which has a comment on every setting.
const EXAMPLE: &str = include_str!("../../../config/mailweir.toml");

pub(super) struct ConfigFile {
    pub path: PathBuf,
    pub is_new: bool,
    document: DocumentMut,
    /// What has been set, to be shown.
    pub edits: Vec<String>,
}

pub(super) fn list(texts: &[String]) -> Array {
    texts.iter().collect()
}

/// A path as the configuration can hold it.
pub(super) fn path_text(path: &Path) -> Result<String> {
    let text = std::path::absolute(path)?.into_os_string().into_string().ok();
    text.with_context(|| format!("cannot use {}: its name is not UTF-8; rename it", path.display()))
}

impl ConfigFile {
    pub fn open(path: &Path) -> Result<Self> {
        let text = match read_text(path) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => None,
            read => Some(read.with_context(|| format!("cannot read {}", path.display()))?),
        };
        let (is_new, text) = (text.is_none(), text.as_deref().unwrap_or(EXAMPLE));
        Config::parse(text, path)
            .with_context(|| format!("cannot use the configuration {}", path.display()))?;
        let document = text.parse()?;
        Ok(Self { path: std::path::absolute(path)?, is_new, document, edits: Vec::new() })
    }

    /// The settings, with the edits so far.
    pub fn config(&self) -> Result<Config> {
        Config::parse(&self.document.to_string(), &self.path)
            .with_context(|| format!("cannot add to {}; edit it by hand", self.path.display()))
    }

    /// Adds a table after all else. toml_edit would put it before the comments that end the one above.
    fn append(&mut self, text: &str) -> Result<()> {
        // The parser's error would quote the file, which may hold a password.
        let document = format!("{}\n{text}", self.document).parse().ok();
        self.document = document.with_context(|| {
            format!("cannot add a table to {}; add this by hand:\n{text}", self.path.display())
        })?;
        Ok(())
    }

    pub fn set_state(&mut self, folder: &Path) -> Result<()> {
        let value = Value::from(path_text(folder)?);
        self.edits.push(format!("state = {value}"));
        self.document["state"] = Item::Value(value);
        Ok(())
    }

    pub fn set(&mut self, section: &str, key: &str, value: impl Into<Value>) -> Result<()> {
        if !self.document.contains_key(section) {
            self.append(&format!("[{section}]\n"))?;
        }
        let value = value.into();
        self.edits.push(format!("[{section}] {key} = {value}"));
        self.document[section][key] = Item::Value(value);
        Ok(())
    }

    pub fn add_account(&mut self, account: &Table) -> Result<()> {
        let text = format!("[[watch.imap]]\n{account}");
        self.append(&text)?;
        self.edits.push(text);
        Ok(())
    }

    /// There is none if nothing was set in a file that exists.
    pub fn change(&self) -> Result<Option<Change>> {
        self.config()?;
        if self.edits.is_empty() && !self.is_new {
            return Ok(None);
        }
        Change::of(&self.path, self.document.to_string())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn opened(text: &str) -> ConfigFile {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        ConfigFile::open(file.path()).unwrap()
    }

    fn account() -> Table {
        Table::from_iter([("host", "h.example"), ("user", "a\"\n[b"), ("password_file", "p")])
    }

    #[test]
    fn settings_land_in_their_sections_however_the_file_is_written() {
        let imap = "[[watch.imap]]\nhost = 'x.example'\nuser = 'x'\npassword_file = 'x'";
        for text in [
            EXAMPLE,
            "",
            "# only a comment",
            "\u{feff}[rules]\r\nspam_score = 6.0\r\n",
            "watch.sort = ['ana']\ndns = {}",
            imap,
        ] {
            let (mut file, pattern) = (opened(text), vec![String::from("/a \"b\"\\/*")]);
            let mut expected = file.config().unwrap();
            file.set("watch", "maildirs", list(&pattern)).unwrap();
            file.set("dns", "resolver", "system").unwrap();
            file.set_state(Path::new("/state")).unwrap();
            file.add_account(&account()).unwrap();

            let mut config = file.config().unwrap();
            assert_eq!(config.watch.imap.pop().unwrap().user, "a\"\n[b");
            expected.watch.maildirs = pattern;
            expected.dns.resolver = Some(String::from("system").try_into().unwrap());
            expected.state = Some("/state".into());
            assert_eq!(config, expected, "{text}");
        }
    }

    #[test]
    fn every_comment_stays_in_its_section() {
        let mut file = opened(EXAMPLE);
        file.set("dns", "resolver", "system").unwrap();
        file.add_account(&account()).unwrap();
        let text = file.change().unwrap().unwrap().text;
        assert!(
            text.starts_with(&EXAMPLE.replace("\n[dns]\n", "\n[dns]\nresolver = \"system\"\n"))
        );
    }

    #[test]
    fn accounts_in_an_inline_list_are_left_for_the_admin() {
        let refusal = opened("[watch]\nimap = []").add_account(&account()).unwrap_err();
        assert!(refusal.to_string().contains("add this by hand:\n[[watch.imap]]\nhost"));
    }
}
