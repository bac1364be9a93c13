//! A sorter that knows its folders and its lessons by name, so that it can follow a mailbox.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::{Settings, Sorter, terms};
use mailweir_features::{Key, ParsedMessage};
use mailweir_learning::sparse::Sparse;
use mailweir_message::Digest;

/// An explanation names this many words.
const REASONS: usize = 8;

/// A message, and the number of the folder that it is filed in.
pub type Filing = (Digest, i64);

/// The folder that a message most likely belongs in.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Suggestion {
    /// Its number.
    #[serde(skip)]
    pub id: i64,
    /// Its name.
    pub folder: String,
    /// The chance that it is right.
    pub folder_chance: f64,
    /// Whether that is enough to move the message.
    pub folder_sure: bool,
}

/// What a sorter's classes and examples stand for.
#[derive(Serialize, Deserialize)]
pub(super) struct Legend {
    pub key: Key,
    pub settings: Settings,
    /// Each class's folder, by number and name.
    pub folders: Vec<(i64, String)>,
    /// Each example's filing, unless it was withdrawn.
    pub filings: Vec<Option<Filing>>,
}

impl Legend {
    /// Notes the next example, and gives its class.
    fn enter(&mut self, filing @ (_, folder): Filing) -> usize {
        self.filings.push(Some(filing));
        self.folders.iter().position(|&(id, _)| id == folder).unwrap_or_else(|| {
            self.folders.push((folder, String::new()));
            self.folders.len() - 1
        })
    }
}

/// One mailbox's sorter.
pub struct FolderSorter {
    pub(super) legend: Legend,
    pub(super) sorter: Sorter,
}

impl FolderSorter {
    /// Trains on filings, oldest first, each with its term counts.
    pub fn train(filings: &[(Filing, Sparse)], key: Key, settings: Settings) -> Self {
        let mut legend = Legend { key, settings, folders: Vec::new(), filings: Vec::new() };
        let lessons: Vec<_> =
            filings.iter().map(|(filing, counts)| (counts, legend.enter(*filing))).collect();
        Self { sorter: Sorter::train(&lessons, settings), legend }
    }

    /// The filings that it lacks, and the numbers of the lessons that it should no longer have. `None`
    /// if it has to be trained afresh.
    pub fn differences(
        &self,
        wanted: &[Filing],
        key: Key,
        settings: Settings,
    ) -> Option<(Vec<Filing>, Vec<usize>)> {
        let Legend { filings, .. } = &self.legend;
        let (held, kept): (HashSet<_>, HashSet<_>) =
            (filings.iter().flatten().collect(), wanted.iter().collect());
        let new: Vec<_> = wanted.iter().filter(|filing| !held.contains(filing)).copied().collect();
        let is_gone =
            |&lesson: &usize| filings[lesson].is_some_and(|filing| !kept.contains(&filing));
        let gone: Vec<_> = (0..filings.len()).filter(is_gone).collect();
        let fits = (self.legend.key, self.legend.settings) == (key, settings);
        (fits && !self.sorter.is_outgrown_by(new.len() + gone.len())).then_some((new, gone))
    }

    /// Applies its [`FolderSorter::differences`].
    pub fn update(&mut self, new: &[(Filing, Sparse)], gone: &[usize]) {
        for &lesson in gone {
            self.legend.filings[lesson] = None;
            self.sorter.withdraw(lesson);
        }
        for (filing, counts) in new {
            self.sorter.teach(counts, self.legend.enter(*filing));
        }
    }

    /// Gives the folders their names, by their numbers. Returns whether any has changed.
    pub fn name_folders(&mut self, name_of: impl Fn(i64) -> String) -> bool {
        let named: Vec<_> = self.legend.folders.iter().map(|&(id, _)| (id, name_of(id))).collect();
        std::mem::replace(&mut self.legend.folders, named) != self.legend.folders
    }

    fn count(&self, parsed: &ParsedMessage) -> Sparse {
        terms::count(parsed, self.legend.key, self.legend.settings.language)
    }

    /// The folder for a message, unless there are fewer than two to choose from.
    pub fn suggest(&self, parsed: &ParsedMessage) -> Option<Suggestion> {
        let guess = self.sorter.guess(&self.count(parsed))?;
        let (id, folder) = self.legend.folders.get(guess.class)?.clone();
        Some(Suggestion {
            id,
            folder,
            folder_chance: guess.chance,
            folder_sure: guess.is_confident(),
        })
    }

    /// The words and addresses of a message that speak most for its suggested folder.
    pub fn reasons(&self, parsed: &ParsedMessage) -> Vec<String> {
        let Legend { key, settings, .. } = self.legend;
        let (mut parts, mut words) =
            (self.sorter.parts(&self.count(parsed)), Vec::<(String, f32)>::new());
        terms::visit(parsed, key, settings.language, |term, word| {
            if let Some(part) = parts.remove(&term).filter(|_| !word.is_empty()) {
                match words.iter_mut().find(|(known, _)| known == word) {
                    Some((_, sum)) => *sum += part,
                    None => words.push((word.to_owned(), part)),
                }
            }
        });
        words.sort_by(|a, b| b.1.total_cmp(&a.1));
        words
            .into_iter()
            .filter(|&(_, part)| part > 0.0)
            .map(|(word, _)| word)
            .take(REASONS)
            .collect()
    }
}
