//! Counts messages as caught, wrongly junked or missed, by the same rules for both filters.

use serde::Serialize;

use crate::model::Class;
use crate::store::Opinions;

/// How one filter did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Results {
    pub caught: u64,
    pub wrongly_junked: u64,
    pub missed: u64,
    /// It called these spam in a dry run, and nothing shows yet whether they are.
    pub unconfirmed: u64,
}

/// What the users made of the mail that only one filter called spam.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Judged {
    pub spam: u64,
    /// Nobody has to mark spam that is in Junk already, so this counts for the filter that put it there.
    pub left_in_junk: u64,
    pub wanted: u64,
    pub undecided: u64,
}

/// The two filters, on the messages of which both verdicts are known.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Comparison {
    pub messages: u64,
    pub mailweir: Results,
    pub other: Results,
    pub only_mailweir: Judged,
    pub only_other: Judged,
}

/// The counts of a domain, or of the whole site.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Counts {
    pub messages: u64,
    #[serde(flatten)]
    pub results: Results,
    pub comparison: Option<Comparison>,
}

/// What a message is taken to be. Mail that was junked and that nobody has rescued is spam.
fn presumed_class(Opinions { ours, other, users, is_dry_run }: Opinions) -> Option<Class> {
    let was_junked = other == Some(Class::Spam) || (ours == Class::Spam && !is_dry_run);
    users.or(was_junked.then_some(Class::Spam))
}

impl Results {
    fn add(&mut self, called: Class, presumed: Option<Class>, messages: u64) {
        match (called, presumed) {
            (Class::Spam, Some(Class::Spam)) => self.caught += messages,
            (Class::Spam, Some(Class::Ham)) => self.wrongly_junked += messages,
            (Class::Spam, None) => self.unconfirmed += messages,
            (Class::Ham, Some(Class::Spam)) => self.missed += messages,
            (Class::Ham, _) => {}
        }
    }
}

impl Judged {
    fn add(&mut self, opinions: Opinions, messages: u64) {
        match (opinions.users, presumed_class(opinions)) {
            (Some(Class::Spam), _) => self.spam += messages,
            (Some(Class::Ham), _) => self.wanted += messages,
            (None, Some(_)) => self.left_in_junk += messages,
            (None, None) => self.undecided += messages,
        }
    }

    pub fn total(&self) -> u64 {
        self.spam + self.left_in_junk + self.wanted + self.undecided
    }
}

impl Comparison {
    pub fn disagreements(&self) -> u64 {
        self.only_mailweir.total() + self.only_other.total()
    }

    /// How often the users sided with mailweir, and how often with the other filter.
    pub fn sides(&self) -> [u64; 2] {
        let sided = |own: Judged, rival: Judged| own.spam + own.left_in_junk + rival.wanted;
        [sided(self.only_mailweir, self.only_other), sided(self.only_other, self.only_mailweir)]
    }
}

impl Counts {
    pub fn add(&mut self, opinions: Opinions, messages: u64) {
        let (Opinions { ours, other, .. }, presumed) = (opinions, presumed_class(opinions));
        self.messages += messages;
        self.results.add(ours, presumed, messages);
        let Some(other) = other else { return };
        let comparison = self.comparison.get_or_insert_default();
        comparison.messages += messages;
        comparison.mailweir.add(ours, presumed, messages);
        comparison.other.add(other, presumed, messages);
        match (ours, other) {
            (Class::Spam, Class::Ham) => comparison.only_mailweir.add(opinions, messages),
            (Class::Ham, Class::Spam) => comparison.only_other.add(opinions, messages),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_filters_are_counted_by_the_same_rules() {
        let comparison = |ours, other, users| {
            let mut counts = Counts::default();
            counts.add(Opinions { ours, other: Some(other), users, is_dry_run: false }, 1);
            counts.comparison.unwrap()
        };
        for users in [None, Some(Class::Ham), Some(Class::Spam)] {
            for (one, two) in Class::BOTH.iter().flat_map(|&one| Class::BOTH.map(|two| (one, two)))
            {
                let (straight, swapped) =
                    (comparison(one, two, users), comparison(two, one, users));
                assert_eq!(straight.mailweir, swapped.other);
                assert_eq!(straight.only_mailweir, swapped.only_other);
                assert_eq!(straight.sides()[0], swapped.sides()[1]);
            }
        }
    }
}
