//! Half a year at a small site, through the real lesson rules and retrain schedule.
//!
//! The mail is shuffled, so that a change in the errors comes from the rules and not from the mail.
//! Its owners read mail within two days. They move 80% of missed spam to Junk up to five days late,
//! delete 10% and leave 10%. They rescue 30% of lost ham, up to a week late. Junk is emptied monthly.
//! One mailbox is abandoned.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use anyhow::Result;
use fastrand::Rng;
use mailweir::internals::evaluate::{Filter, Measures, Outcome, Sample, key};
use mailweir::internals::lessons::*;
use mailweir::internals::model::{Class, Owner, Settings};

const MAILBOXES: usize = 6;
const ABANDONED: usize = 0;
const MONTHS: Time = 6;
const MONTH: Time = 30 * DAY;
/// This share of the mail is there at the first scan.
const OLD_SHARE: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    Delivery,
    ParsedMessage,
    MoveToJunk,
    Rescue,
    Deletion,
    Due,
}

/// A message in its mailbox.
struct Held {
    record: Record,
    /// Where its copy is, unless that was deleted.
    copy: Option<(Role, Flags)>,
    label: Option<(Label, Time)>,
}

struct Site {
    samples: Vec<Sample>,
    held: Vec<Option<Held>>,
    filter: Filter,
    active_at: [Time; MAILBOXES],
    bursts: [Bursts<usize>; MAILBOXES],
    events: BinaryHeap<Reverse<(Time, usize, Event)>>,
    rng: Rng,
    now: Time,
}

fn owner(number: usize) -> Option<Owner> {
    Some(Owner::new(key(), &(number % MAILBOXES).to_string()))
}

impl Site {
    fn plan(&mut self, number: usize, event: Event, within: Time) {
        self.events.push(Reverse((self.now + self.rng.i64(60..within), number, event)));
    }

    fn is_spam(&self, number: usize) -> bool {
        self.filter.score(&self.samples[number], owner(number)).is_spam()
    }

    fn act(&mut self, number: usize, action: Option<Action>) -> Result<()> {
        let (now, Some(held)) = (self.now, &mut self.held[number]) else { return Ok(()) };
        self.events.extend(held.record.due.map(|due| Reverse((due, number, Event::Due))));
        match action {
            Some(Action::Teach(label))
                if held.label.is_none_or(|(old, at)| label.replaces(old, now - at)) =>
            {
                held.label = Some((label, now));
                self.filter.teach(number, &self.samples[number], Some(label), owner(number))?;
            }
            Some(Action::File) => {
                held.record.begin_move(Side::Junk, now);
                held.record.finish_move();
                held.copy = Some((Role::Junk, Flags::default()));
                self.events.push(Reverse((now + MONTH - now % MONTH, number, Event::Deletion)));
                if self.samples[number].class == Class::Ham
                    && number % MAILBOXES != ABANDONED
                    && self.rng.f32() < 0.3
                {
                    self.plan(number, Event::Rescue, 7 * DAY);
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn first_sight(
        &mut self,
        number: usize,
        role: Role,
        flags: Flags,
        origin: Origin,
    ) -> Result<()> {
        let sighting = Sighting {
            role,
            flags,
            origin,
            arrived: self.now,
            stamp: std::num::NonZeroI64::new(1),
            delivery: None,
            relation: Default::default(),
        };
        let (record, action) = Record::first_seen(
            &sighting,
            Opinion { spam: self.is_spam(number), ..Opinion::default() },
            self.now,
        );
        self.held[number] = Some(Held { record, copy: Some((role, flags)), label: None });
        self.act(number, action)
    }

    fn move_by_hand(&mut self, number: usize, role: Role) -> Result<()> {
        let (mailbox, now, Some(held)) = (number % MAILBOXES, self.now, &mut self.held[number])
        else {
            return Ok(());
        };
        let flags = Flags { seen: true, ..Flags::default() };
        let sighting = Sighting {
            role,
            flags,
            origin: Origin::Placed,
            arrived: held.record.arrived,
            stamp: std::num::NonZeroI64::new(1),
            delivery: None,
            relation: Default::default(),
        };
        held.copy = Some((role, flags));
        self.active_at[mailbox] = now;
        let Reappearance::Filed(Some(mut label)) =
            held.record.seen_again(&sighting, true, &[], now)
        else {
            return Ok(());
        };
        for (number, label) in
            self.bursts[mailbox].note(&number, &mut label, now).into_iter().chain([(number, label)])
        {
            self.act(number, Some(Action::Teach(label)))?;
        }
        for other in (mailbox..self.held.len()).step_by(MAILBOXES).filter(|_| role == Role::Junk) {
            let is_waiting = |held: &Held| {
                held.copy.is_some_and(|(_, flags)| held.record.wants_rescoring(flags, now))
            };
            if self.held[other].as_ref().is_some_and(is_waiting) && self.is_spam(other) {
                self.act(other, Some(Action::File))?;
            }
        }
        Ok(())
    }

    fn handle(&mut self, number: usize, event: Event) -> Result<()> {
        let (mailbox, now, spam) =
            (number % MAILBOXES, self.now, event == Event::Due && self.is_spam(number));
        let Some(held) = &mut self.held[number] else {
            if mailbox != ABANDONED {
                self.plan(number, Event::ParsedMessage, 2 * DAY);
            }
            return self.first_sight(number, Role::Inbox, Flags::default(), Origin::Delivered);
        };
        match (event, held.copy) {
            (Event::ParsedMessage, Some((Role::Inbox, before))) => {
                let flags = Flags { seen: true, ..before };
                held.copy = Some((Role::Inbox, flags));
                held.record.reflagged(Role::Inbox, before, flags, now);
                match (self.samples[number].class, self.rng.u8(..10)) {
                    (Class::Ham, 0) => self.active_at[mailbox] = now,
                    (Class::Spam, 0) => held.copy = None,
                    (Class::Spam, 2..) => self.plan(number, Event::MoveToJunk, 5 * DAY),
                    _ => {}
                }
                return self.act(number, None);
            }
            (Event::MoveToJunk, Some((Role::Inbox, _))) => {
                return self.move_by_hand(number, Role::Junk);
            }
            (Event::Rescue, Some((Role::Junk, _))) => {
                return self.move_by_hand(number, Role::Inbox);
            }
            (Event::Deletion, Some((Role::Junk, _))) => {
                held.copy = None;
                held.record.left(Role::Junk, now);
            }
            (Event::Due, copy) if held.record.due == Some(now) => {
                let action = held.record.come_due(
                    copy.filter(|(role, _)| *role == Role::Inbox),
                    spam,
                    self.active_at[mailbox],
                    now,
                );
                return self.act(number, action);
            }
            _ => {}
        }
        Ok(())
    }
}

pub fn run(mut mail: crate::Mail) -> Result<()> {
    let mut rng = Rng::with_seed(1);
    rng.shuffle(&mut mail);
    let samples: Vec<_> =
        mail.iter().map(|(parsed, class)| Sample::new(String::new(), parsed, *class)).collect();
    let (count, old) = (samples.len(), samples.len() / OLD_SHARE);
    let arrival = |number: usize| {
        Reverse((
            (number - old) as Time * MONTHS * MONTH / (count - old) as Time,
            number,
            Event::Delivery,
        ))
    };
    let (events, held) = ((old..count).map(arrival).collect(), (0..count).map(|_| None).collect());
    let filter = Filter::new(&Settings::default());
    let mut site = Site {
        samples,
        held,
        filter,
        active_at: [-1; MAILBOXES],
        bursts: Default::default(),
        events,
        rng,
        now: 0,
    };
    for number in (0..old).filter(|number| number % MAILBOXES != ABANDONED) {
        let role = if site.samples[number].class == Class::Spam { Role::Junk } else { Role::Inbox };
        site.first_sight(
            number,
            role,
            Flags { seen: true, ..Flags::default() },
            Origin::FirstScan { chosen: true },
        )?;
    }

    println!(
        "month  1-ROCA %  ham lost %  spam missed %  ham lessons  spam lessons  from the abandoned mailbox"
    );
    for month in 1..=MONTHS {
        let mut outcomes = Vec::new();
        for day in 1..=30 {
            let end = (month - 1) * MONTH + day * DAY;
            while let Some(&Reverse((at, index, event))) =
                site.events.peek().filter(|Reverse((at, ..))| *at < end)
            {
                site.events.pop();
                site.now = at;
                if event == Event::Delivery {
                    let sample = &site.samples[index];
                    outcomes.push(Outcome {
                        index,
                        class: sample.class,
                        score: site.filter.score(sample, owner(index)),
                    });
                }
                site.handle(index, event)?;
            }
            site.filter.retrain()?;
        }
        let summary = &site.filter.model().summary;
        let abandoned = site
            .held
            .iter()
            .step_by(MAILBOXES)
            .flatten()
            .filter(|held| held.label.is_some())
            .count();
        let [roca, lost, missed] = Measures::of(&outcomes)
            .map_or([f64::NAN; 3], |run| run.error_rates().map(|rate| rate.value));
        let [ham, spam] = summary.lessons;
        println!(
            "{month:>5} {roca:>9.3} {lost:>11.2} {missed:>14.2} {ham:>12} {spam:>13} {abandoned:>27}"
        );
    }
    Ok(())
}
