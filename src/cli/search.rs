//! `search`.

use std::io::{Write, stdout};

use anyhow::Result;
use serde_json::{Value, json};

use super::admin::date;
use super::config::Config;
use super::session::{IfMissing, Session, unexpected};
use crate::engine::{Listed, Results, Supported};
use crate::message::printable;
use crate::model::Class;
use crate::server::{Reply, Request};

/// A tuple is printed with this many of its messages; `--json` has them all.
const SUPPORTS: usize = 3;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  mailweir search 'overdue invoice #org #money'
  mailweir search 'from:example.org \"wire transfer\" -subject:re after:7d is:ham'
  mailweir search 'like:812,907 unlike:15'

Fields: from: to: subject: link: file: mailbox: id: is:spam is:ham after: before: on: like: unlike:
Entity types: #person #org #place #money #date #phone #address #link
Quote the query, or the shell takes # for a comment. Put -- before one that starts with a minus.")]
pub(super) struct Args {
    /// Words, "phrases", fields and entity types
    #[arg(required_unless_present = "rebuild")]
    query: Vec<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// List this many messages
    #[arg(long, default_value_t = 20, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=10_000))]
    limit: u16,
    /// Build the index anew
    #[arg(long)]
    rebuild: bool,
}

pub(super) fn run(args: &Args, config: &Config) -> Result<()> {
    let (session, limit) = (Session::open(config, IfMissing::Refuse)?, usize::from(args.limit));
    let spinner = super::progress::spinner("indexing the mail");
    let ask = || {
        let rebuilt = args.rebuild.then(|| session.ask(Request::Reindex)).transpose()?;
        match rebuilt.filter(|_| args.query.is_empty()) {
            Some(reply) => Ok(reply),
            None => session.ask(Request::Search { query: args.query.join(" "), limit }),
        }
    };
    let (reply, closed) = (ask(), session.close());
    drop(spinner);
    let mut out = stdout().lock();
    match reply? {
        Reply::Found(results) if args.json => writeln!(out, "{}", as_json(&results))?,
        Reply::Found(results) => print(&mut out, &results)?,
        Reply::Indexed(messages) if args.json => {
            writeln!(out, "{}", json!({ "indexed": messages }))?
        }
        Reply::Indexed(messages) => writeln!(out, "indexed {messages} messages")?,
        _ => return Err(unexpected()),
    }
    closed
}

fn passage(listed: &Listed) -> String {
    listed.passage.iter().map(|piece| piece.text.as_str()).collect()
}

fn as_json(results: &Results) -> Value {
    let message = |listed: &Listed| {
        let Listed { mail, from, subject, message_id, rating, .. } = listed;
        json!({
            "id": mail.id, "rank_score": rating, "date": date(listed.date).to_string(), "mailbox": mail.mailbox.as_deref().unwrap_or_default(),
            "spam": mail.class() == Class::Spam, "score": mail.verdict.as_ref().map(|(score, _)| score.points),
            "from": from, "subject": subject, "message_id": message_id, "passage": passage(listed),
        })
    };
    let list = |messages: &[Listed]| messages.iter().map(message).collect::<Value>();
    let tuple = |Supported { values, score, messages }: &Supported| json!({ "entities": values, "rank_score": score, "messages": list(messages) });
    json!({
        "total": results.total,
        "messages": list(&results.messages),
        "tuples": results.tuples.iter().map(tuple).collect::<Value>(),
        "relevant": list(&results.relevant),
        "to_judge": list(&results.to_judge),
    })
}

fn print_line(out: &mut impl Write, listed: &Listed) -> std::io::Result<()> {
    let Listed { mail, from, subject, .. } = listed;
    let [mailbox, from, subject] =
        [mail.mailbox.as_deref().unwrap_or_default(), from, subject].map(printable);
    let (id, day, class) = (mail.id, date(listed.date).to_string(), mail.class().name());
    writeln!(out, "{id:>8}  {day:.10}  {class:<4}  {mailbox:<12.30}  {from:<30.30}  {subject:.80}")
}

fn print(out: &mut impl Write, results: &Results) -> std::io::Result<()> {
    let Results { total, messages, kinds, tuples, judged, relevant, to_judge, .. } = results;
    if !kinds.is_empty() {
        for Supported { values, score, messages } in tuples {
            let values: Vec<_> = values.iter().map(|value| printable(&value.text)).collect();
            writeln!(out, "{score:.2}  {}", values.join("  |  "))?;
            messages.iter().take(SUPPORTS).try_for_each(|listed| print_line(out, listed))?;
            if let more @ 1.. = messages.len().saturating_sub(SUPPORTS) {
                writeln!(out, "{:8}  and {more} more", "")?;
            }
        }
        return writeln!(out, "tuples: {}; matching messages: {total}", tuples.len());
    }
    for listed in messages {
        print_line(out, listed)?;
        writeln!(out, "{:8}  {}", "", printable(&passage(listed)))?;
    }
    if judged[0].is_empty() {
        return writeln!(out, "{} of {total} matching messages", messages.len());
    }
    writeln!(
        out,
        "{} of {total} ranked messages; the first {} look relevant",
        messages.len(),
        relevant.len()
    )?;
    if !to_judge.is_empty() {
        writeln!(out, "\nJudge these next, by adding them to like: or unlike:")?;
    }
    to_judge.iter().try_for_each(|listed| print_line(out, listed))
}
