//! How well a tagger's names agree with labelled ones. All figures are in percent.

use serde::Serialize;

use super::labelled::Sentence;
use super::tags::{self, NAMES, Name};
use mailweir_learning::percent;

/// Counts of names. A name is right if its kind, its start and its end all match the label.
#[derive(Clone, Copy, Debug, Default)]
struct Names {
    labelled: usize,
    found: usize,
    right: usize,
}

impl Names {
    fn f1(self) -> f64 {
        percent(2 * self.right, self.labelled + self.found)
    }
}

/// Counts what a tagger got right and wrong, sentence by sentence.
#[derive(Clone, Debug, Default)]
pub struct Tally {
    names: [Names; NAMES.len()],
    /// Words, by whether they are labelled as part of a name, and then by whether they were tagged so.
    words: [[usize; 2]; 2],
}

/// The figures of a [`Tally`].
#[derive(Clone, Debug, Serialize)]
pub struct Measures {
    /// How many words were tagged.
    pub words: usize,
    /// How many names they hold.
    pub names: usize,
    /// The share of the names found that are right.
    pub precision: f64,
    /// The share of the labelled names that were found.
    pub recall: f64,
    /// F1 over all names.
    pub micro_f: f64,
    /// The mean F1 of the kinds that are among the labels.
    pub macro_f: f64,
    /// F1 for people.
    pub person_f: f64,
    /// F1 for organisations.
    pub org_f: f64,
    /// F1 for places.
    pub place_f: f64,
    /// The share of plain words that were taken for part of a name.
    pub false_acceptance: f64,
    /// The share of the words of names that were taken for plain words.
    pub false_rejection: f64,
}

impl Tally {
    /// Counts one sentence, in which a tagger found these names.
    pub fn add(&mut self, sentence: &Sentence, found: &[Name]) {
        for (counts, kind) in self.names.iter_mut().zip(NAMES) {
            let found = || found.iter().filter(|name| name.0 == kind);
            counts.labelled += sentence.names.iter().filter(|name| name.0 == kind).count();
            counts.found += found().count();
            let is_labelled = |name: &&Name| {
                let at = sentence.names.partition_point(|(_, range)| range.start < name.1.start);
                sentence.names.get(at) == Some(name)
            };
            counts.right += found().filter(is_labelled).count();
        }
        let inside = |names| {
            let tags = tags::tags(names, sentence.words.len());
            tags.into_iter().map(|tag| usize::from(tag.is_name()))
        };
        inside(&sentence.names)
            .zip(inside(found))
            .for_each(|(is, taken)| self.words[is][taken] += 1);
    }

    /// The figures so far.
    pub fn measures(&self) -> Measures {
        let sum = |count: fn(&Names) -> usize| self.names.iter().map(count).sum();
        let all = Names {
            labelled: sum(|n| n.labelled),
            found: sum(|n| n.found),
            right: sum(|n| n.right),
        };
        let present = || self.names.iter().filter(|names| names.labelled > 0);
        let [[passed, accepted], [rejected, caught]] = self.words;
        let [person_f, org_f, place_f] = self.names.map(Names::f1);
        Measures {
            words: passed + accepted + rejected + caught,
            names: all.labelled,
            precision: percent(all.right, all.found),
            recall: percent(all.right, all.labelled),
            micro_f: all.f1(),
            macro_f: present().map(|names| names.f1()).sum::<f64>()
                / present().count().max(1) as f64,
            person_f,
            org_f,
            place_f,
            false_acceptance: percent(accepted, passed + accepted),
            false_rejection: percent(rejected, rejected + caught),
        }
    }
}
