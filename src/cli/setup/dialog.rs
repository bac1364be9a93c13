//! What `setup` says and asks. Without a terminal, each question takes its default.

use std::io::{BufRead, IsTerminal, Read, Write, stderr, stdin, stdout};

use anyhow::{Context, Result};
use dialoguer::{Confirm, Input, Password};

use crate::message::printable;

/// No more than this is read of a password on standard input.
const MAX_PASSWORD_BYTES: u64 = 4096;

pub(super) struct Dialog {
    /// Nothing may be changed, so nothing is asked either.
    pub is_dry_run: bool,
    pub has_terminal: bool,
}

impl Dialog {
    pub fn new(is_dry_run: bool) -> Self {
        let has_terminal = stdin().is_terminal() && stderr().is_terminal() && !is_dry_run;
        Self { is_dry_run, has_terminal }
    }

    /// Prints lines, with control characters escaped. A closed pipe must not stop a set-up halfway.
    pub fn say(&self, text: &str) {
        let lines: Vec<_> = text.split('\n').map(printable).collect();
        let _ = writeln!(stdout(), "{}", lines.join("\n"));
    }

    pub fn heading(&self, text: &str) {
        self.say(&format!("\n{text}"));
    }

    pub fn indented(&self, text: &str) {
        text.lines().for_each(|line| self.say(&format!("    {line}")));
    }

    /// A line in a table of findings.
    pub fn row(&self, topic: &str, text: &str) {
        self.say(&format!("  {topic:<14}{text}"));
    }

    pub fn confirm(&self, question: &str, default: bool) -> Result<bool> {
        if !self.has_terminal {
            return Ok(default);
        }
        let question = Confirm::new().with_prompt(printable(question)).default(default);
        // Otherwise the Enter after a "y" would answer the next question.
        question.wait_for_newline(true).interact().context("cannot read the answer")
    }

    /// There is no answer without a terminal, or if the line is left empty.
    pub fn ask(&self, question: &str) -> Result<Option<String>> {
        if !self.has_terminal {
            return Ok(None);
        }
        let input = Input::<String>::new().with_prompt(printable(question)).allow_empty(true);
        let answer = input.interact_text().context("cannot read the answer")?;
        Ok(Some(answer.trim().to_owned()).filter(|answer| !answer.is_empty()))
    }

    /// Asks without echo, or else takes the first line of standard input.
    pub fn password(&self, question: &str) -> Result<String> {
        if self.has_terminal {
            let prompt = Password::new().with_prompt(printable(question));
            return prompt.interact().context("cannot read the password");
        }
        let mut line = Vec::new();
        // A terminal would echo it.
        if !stdin().is_terminal() {
            let mut input = stdin().lock().take(MAX_PASSWORD_BYTES);
            input.read_until(b'\n', &mut line).context("cannot read the password")?;
        }
        crate::store::password_in(&line)
            .context("there is no password; run setup on a terminal, or pipe the password into it")
    }
}

/// A word as it has to be typed in a shell.
pub(super) fn shell_word(word: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "/._-:=@+,".contains(c);
    match !word.is_empty() && word.chars().all(is_plain) {
        true => word.into(),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_shell_reads_a_word_back_as_it_was() {
        for word in ["plain", "", "a b", "it's $HOME `id` \\ \"x\" *"] {
            let script = format!("printf '[%s]' {}", super::shell_word(word));
            let output = std::process::Command::new("sh").args(["-c", &script]).output().unwrap();
            assert_eq!(output.stdout, format!("[{word}]").as_bytes());
        }
    }
}
