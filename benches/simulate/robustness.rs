//! Replays with wrong labels, padded spam, a mailbox that labels backwards, and a disputed newsletter.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use fastrand::Rng;
use mailweir::internals::evaluate::{Filter, Measures, Outcome, Sample, key};
use mailweir::internals::lessons::Label;
use mailweir::internals::model::{Class, Owner, Settings};

use crate::Mail;

const PADDING_WORDS: usize = 500;

/// What one message of a replay is scored as, and what is then taught.
struct Turn<'a> {
    scored: &'a Sample,
    taught: &'a Sample,
    label: Class,
    mailbox: Option<usize>,
}

fn plain(sample: &Sample) -> Turn<'_> {
    Turn { scored: sample, taught: sample, label: sample.class, mailbox: None }
}

fn replay<'a>(turns: impl Iterator<Item = Turn<'a>>) -> Result<Vec<Outcome>> {
    let mut filter = Filter::new(&Settings::default());
    let play = |(index, turn): (usize, Turn<'_>)| {
        let owner = turn.mailbox.map(|mailbox| Owner::new(key(), &mailbox.to_string()));
        let score = filter.score(turn.scored, owner);
        filter.teach(index, turn.taught, Some(Label::correction(turn.label)), owner)?;
        Ok(Outcome { index, class: turn.scored.class, score })
    };
    turns.enumerate().map(play).collect()
}

pub fn show_heading() {
    println!("{:<52} 1-ROCA %  ham lost %  spam missed %", "");
}

pub fn show(name: &str, outcomes: &[Outcome]) -> Result<()> {
    let [roca, lost, missed] = Measures::of(outcomes)
        .context("the index needs both classes")?
        .error_rates()
        .map(|rate| rate.value);
    println!("{name:<52} {roca:>8.4} {lost:>11.2} {missed:>14.2}");
    Ok(())
}

/// The mail, with words of earlier ham put before or after each spam's text.
fn padded(mail: &Mail, in_front: bool) -> Vec<Sample> {
    let (mut rng, mut ham) = (Rng::with_seed(2), Vec::new());
    let pad = |(parsed, class): &(mailweir::internals::features::ParsedMessage, Class)| {
        let mut parsed = parsed.clone();
        if *class == Class::Ham {
            ham.push(parsed.message.text.clone());
        } else if !ham.is_empty() {
            let texts = std::iter::repeat_with(|| &ham[rng.usize(..ham.len())]).take(PADDING_WORDS);
            let padding = texts
                .flat_map(|text| text.split_whitespace())
                .take(PADDING_WORDS)
                .collect::<Vec<_>>()
                .join(" ");
            let text = &mut parsed.message.text;
            *text =
                if in_front { format!("{padding}\n{text}") } else { format!("{text}\n{padding}") };
        }
        Sample::new(String::new(), &parsed, *class)
    };
    mail.iter().map(pad).collect()
}

pub fn run(mail: &Mail) -> Result<()> {
    let samples: Vec<_> =
        mail.iter().map(|(parsed, class)| Sample::new(String::new(), parsed, *class)).collect();
    show_heading();
    show("plain", &replay(samples.iter().map(plain))?)?;

    let mut rng = Rng::with_seed(1);
    let wrong: Vec<bool> = samples.iter().map(|_| rng.f32() < 0.02).collect();
    let mislabel = |(sample, &is_wrong)| Turn {
        label: if is_wrong { plain(sample).label.other() } else { plain(sample).label },
        ..plain(sample)
    };
    show("2% wrong labels", &replay(samples.iter().zip(&wrong).map(mislabel))?)?;

    for (place, in_front) in [("after", false), ("before", true)] {
        let padded = padded(mail, in_front);
        let turns = |teach_padded: bool| {
            samples.iter().zip(&padded).map(move |(sample, scored)| Turn {
                scored,
                taught: if teach_padded { scored } else { sample },
                ..plain(sample)
            })
        };
        show(&format!("ham words {place} all spam, taught as it comes"), &replay(turns(true))?)?;
        show(&format!("ham words {place} all spam, never taught"), &replay(turns(false))?)?;
    }

    let mailboxes: Vec<usize> = samples.iter().map(|_| rng.usize(..10)).collect();
    for (name, is_backwards) in [
        ("nine mailboxes beside an honest tenth", false),
        ("nine mailboxes beside one that labels backwards", true),
    ] {
        let turn = |(sample, &mailbox)| {
            let label = plain(sample).label;
            Turn {
                label: if is_backwards && mailbox == 0 { label.other() } else { label },
                mailbox: Some(mailbox),
                ..plain(sample)
            }
        };
        let mut outcomes = replay(samples.iter().zip(&mailboxes).map(turn))?;
        outcomes.retain(|outcome| mailboxes[outcome.index] != 0);
        show(name, &outcomes)?;
        outcomes.retain(|outcome| outcome.index >= samples.len() / 4);
        show("  of those, after the first quarter", &outcomes)?;
    }
    dispute(&samples, &mailboxes)
}

/// The five commonest senders of ham write to two mailboxes in turn, one of which calls them spam.
fn dispute(samples: &[Sample], mailboxes: &[usize]) -> Result<()> {
    let mut by_sender: BTreeMap<&str, Vec<usize>> = BTreeMap::new();
    for (index, sample) in samples
        .iter()
        .enumerate()
        .filter(|(_, sample)| sample.class == Class::Ham && !sample.from.is_empty())
    {
        by_sender.entry(&sample.from).or_default().push(index);
    }
    let mut senders: Vec<_> = by_sender.into_values().collect();
    senders.sort_by_key(|messages| std::cmp::Reverse(messages.len()));
    let issues: BTreeMap<usize, usize> =
        senders.iter().take(5).flat_map(|messages| messages.iter().copied().zip(0..)).collect();
    let turn = |(index, sample): (usize, _)| {
        let (label, mailbox) =
            issues.get(&index).map_or((samples[index].class, mailboxes[index]), |issue| {
                (Class::BOTH[issue % 2], issue % 2)
            });
        Turn { scored: sample, taught: sample, label, mailbox: Some(mailbox) }
    };
    let outcomes = replay(samples.iter().enumerate().map(turn))?;
    for class in Class::BOTH {
        // Each mailbox has said what it wants twice by then.
        let later: Vec<_> = issues
            .iter()
            .filter(|&(_, &issue)| issue >= 4 && issue % 2 == class as usize)
            .collect();
        let right =
            later.iter().filter(|&&(&index, _)| outcomes[index].score.class() == class).count();
        println!(
            "disputed senders, the mailbox that calls them {}: {right} of {} its way",
            class.name(),
            later.len()
        );
    }
    Ok(())
}
