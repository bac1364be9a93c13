//! Makes the man page and the shell completions from the commands' own definitions.
//!
//! They are kept in the repository, since cargo-deb packs only what a build leaves. This test fails if
//! they are behind, and with `UPDATE=1` writes them.

use std::path::Path;

use clap::CommandFactory;
use clap_complete::{Generator, Shell};
use clap_mangen::Man;

use super::commands::Cli;

const ENDING: &str = r".SH ENVIRONMENT
.TP
\fBMAILWEIR_PASSWORD\fR
The password for learning over HTTP, for the console, and for the commands of a user who cannot read the state.
.SH FILES
.TP
/etc/mailweir/mailweir.toml
The configuration, which has a comment on every setting.
.TP
/var/lib/mailweir
The store, the model and the password.
.TP
/usr/share/mailweir
Drop\-ins for the service, and files for Dovecot, Prometheus and Grafana.
.TP
/usr/share/doc/mailweir
The manual.
";

/// One page, with a section for each command.
fn man_page() -> std::io::Result<Vec<u8>> {
    let (cli, mut page) = (Cli::command().disable_help_subcommand(true), Vec::new());
    let man = Man::new(cli.clone()).source("mailweir");
    man.render_title(&mut page)?;
    man.render_name_section(&mut page)?;
    page.extend(
        b".SH SYNOPSIS\n\\fBmailweir\\fR [\\fIOPTIONS\\fR] \\fICOMMAND\\fR [\\fIARGUMENTS\\fR]\n",
    );
    man.render_options_section(&mut page)?;
    page.extend(b".SH COMMANDS\n");
    for command in cli.get_subcommands() {
        let (man, mut part) = (Man::new(command.clone().disable_help_flag(true)), Vec::new());
        man.render_synopsis_section(&mut part)?;
        man.render_description_section(&mut part)?;
        man.render_options_section(&mut part)?;
        let part = String::from_utf8_lossy(&part)
            .replace(".SH DESCRIPTION", ".PP")
            .replace(".SH OPTIONS\n", "");
        page.extend(part.replace(".SH SYNOPSIS", &format!(".SS {}", command.get_name())).bytes());
    }
    // Each part opens by defining the apostrophe again.
    let page = String::from_utf8_lossy(&page).into_owned();
    let preamble: String =
        page.split_inclusive('\n').take_while(|line| !line.starts_with(".TH")).collect();
    Ok([&preamble, &page.replace(&preamble, ""), ENDING].concat().into())
}

#[test]
fn the_man_page_and_the_completions_match_the_commands() {
    let completions = [Shell::Bash, Shell::Zsh, Shell::Fish].map(|shell| {
        let mut script = Vec::new();
        clap_complete::generate(
            shell,
            &mut Cli::command().disable_help_subcommand(true),
            "mailweir",
            &mut script,
        );
        (format!("config/completions/{}", shell.file_name("mailweir")), script)
    });
    for (name, made) in
        completions.into_iter().chain([("docs/mailweir.1".into(), man_page().unwrap())])
    {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(&name);
        if std::env::var_os("UPDATE").is_some() {
            std::fs::write(&path, &made).unwrap();
        }
        assert!(
            std::fs::read(path).unwrap() == made,
            "{name} is behind; run `UPDATE=1 cargo test --lib reference`"
        );
    }
}
