//! `eval` on labelled text: measures the built-in tagger of names, or trains and compares both kinds.

use std::io::{Write, stdout};
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use serde_json::json;

use super::eval_args::Args;
use crate::entities::labelled::{self, Sentence};
use crate::entities::{Measures, Tagger, TaggerKind, Tally};
use crate::evaluate::Protocol;
use crate::text_file::read_text;

/// The folds of a comparison that was given nothing to train on.
const FOLDS: usize = 5;

/// How one tagger did.
#[derive(Serialize)]
struct Row {
    tagger: &'static str,
    masked: bool,
    #[serde(flatten)]
    measures: Measures,
    words_per_second: u64,
    #[serde(skip)]
    trained: Option<Tagger>,
}

fn load(path: &Path) -> Result<Vec<Sentence>> {
    let sentences = read_text(path).map_err(Into::into).and_then(|text| labelled::parse(&text));
    sentences.with_context(|| format!("cannot read the labelled text {}", path.display()))
}

/// `is_for_mail` says that the request has options which mean nothing here.
pub(super) fn run(source: &Path, request: &Args, is_for_mail: bool) -> Result<()> {
    let (args, protocol) = (&request.tagging, request.protocol());
    let replays =
        request.mistakes_only || matches!(protocol, Protocol::Replay { warm_up: 1.., .. });
    ensure!(
        !is_for_mail && !replays,
        "{} is labelled text, which takes --train, --split, --folds, --compare and --json; \
         the other options are for mail",
        source.display()
    );
    let mut sentences = load(source)?;
    let count = sentences.len();
    for path in &args.train {
        sentences.append(&mut load(path)?);
    }
    // Neighbouring sentences share their names, so each part that is held out is in one piece.
    let folds = |folds: usize| {
        ensure!((2..=count).contains(&folds), "cannot make {folds} folds of {count} sentences");
        Ok((0..folds).map(|fold| fold * count / folds..(fold + 1) * count / folds).collect())
    };
    let held_out: Vec<_> = match protocol {
        Protocol::Split(first) => {
            ensure!((1..count).contains(&first), "cannot split {count} sentences after {first}");
            std::iter::once(first..count).collect()
        }
        Protocol::Folds(number) => folds(number)?,
        Protocol::Replay { .. } => match args.train.len() {
            0 if request.compare => folds(FOLDS)?,
            0 => Vec::new(),
            _ => std::iter::once(0..count).collect(),
        },
    };

    let mut rows = Vec::new();
    if held_out.is_empty() {
        let mut trial = Trial::default();
        trial.run(Tagger::built_in(), &sentences);
        rows.push(trial.row(Tagger::built_in().learner(), true, None));
    } else {
        let masks: &[bool] = if request.compare { &[true, false] } else { &[true] };
        let bar = super::progress::bar("training", 2 * masks.len() * held_out.len());
        for (&masked, learner) in
            masks.iter().flat_map(|mask| TaggerKind::BOTH.map(|learner| (mask, learner)))
        {
            let (mut trial, mut last) = (Trial::default(), None);
            for held in &held_out {
                let taught: Vec<_> =
                    sentences[..held.start].iter().chain(&sentences[held.end..]).collect();
                trial.run(last.insert(learner.train(&taught, masked)), &sentences[held.clone()]);
                bar.inc(1);
            }
            rows.push(trial.row(learner, masked, last));
        }
        // A search asks for each kind of name alike, so the better tagger has the higher mean F1.
        rows.sort_by(|a, b| {
            b.masked.cmp(&a.masked).then(b.measures.macro_f.total_cmp(&a.measures.macro_f))
        });
    }
    if let (Some(path), Some(best)) = (&args.save, &rows[0].trained) {
        std::fs::write(path, best.to_bytes()?)
            .with_context(|| format!("cannot write the tagger {}", path.display()))?;
    }
    Ok(if request.json { print_json(&rows) } else { print_table(&rows) }?)
}

#[derive(Default)]
struct Trial {
    tally: Tally,
    tagging: Duration,
}

impl Trial {
    fn run(&mut self, tagger: &Tagger, sentences: &[Sentence]) {
        let start = Instant::now();
        let found: Vec<_> =
            sentences.iter().map(|sentence| tagger.names(sentence.words())).collect();
        self.tagging += start.elapsed();
        sentences.iter().zip(found).for_each(|(sentence, found)| self.tally.add(sentence, &found));
    }

    fn row(self, learner: TaggerKind, masked: bool, trained: Option<Tagger>) -> Row {
        let measures = self.tally.measures();
        let words_per_second = (measures.words as f64 / self.tagging.as_secs_f64()) as u64;
        Row { tagger: learner.name(), masked, measures, words_per_second, trained }
    }
}

fn print_json(rows: &[Row]) -> std::io::Result<()> {
    let mut json = json!(rows[0]);
    if rows.len() > 1 {
        json["compared"] = json!(rows[1..]);
    }
    writeln!(stdout(), "{json}")
}

fn print_table(rows: &[Row]) -> std::io::Result<()> {
    let (mut out, Measures { words, names, .. }) = (stdout().lock(), &rows[0].measures);
    writeln!(
        out,
        "{words} words tagged, with {names} names among them. Figures are in percent.\n"
    )?;
    writeln!(
        out,
        "tagger             precision  recall     F1  person    org  place  false accept  false reject    words/s"
    )?;
    for Row { tagger, masked, measures, words_per_second, trained } in rows {
        let Measures { precision, recall, micro_f, false_acceptance, false_rejection, .. } =
            measures;
        let Measures { person_f: person, org_f: org, place_f: place, .. } = measures;
        let note = match (trained, masked) {
            (None, _) => ", built in",
            (_, false) => ", no mask",
            _ => "",
        };
        writeln!(
            out,
            "{:<18} {precision:>9.1} {recall:>7.1} {micro_f:>6.1} {person:>7.1} {org:>6.1} {place:>6.1} \
             {false_acceptance:>13.2} {false_rejection:>13.1} {words_per_second:>10}",
            format!("{tagger}{note}")
        )?;
    }
    if rows.len() == 1 {
        writeln!(
            out,
            "\nTo train the SVM and the network and compare them, add --compare or --train."
        )?;
    }
    Ok(())
}
