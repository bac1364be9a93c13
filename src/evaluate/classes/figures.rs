//! F-measures, the confusion matrix, and the paired t-test. Shares are in percent.

use serde::Serialize;
use special::Beta;

use super::run::Run;
use crate::learning::percent;

/// How one class fared.
#[derive(Clone, Debug, Serialize)]
pub struct ClassFigures {
    /// Its name.
    pub name: String,
    /// How many of its rows were classified.
    pub messages: usize,
    /// The share of the guesses for it that were right.
    pub precision: f64,
    /// The share of its rows that were found.
    pub recall: f64,
    /// Their harmonic mean.
    pub f: f64,
}

/// How a run went.
#[derive(Clone, Debug, Serialize)]
pub struct Figures {
    /// The learner's name.
    pub learner: &'static str,
    /// How many rows were classified.
    pub messages: usize,
    /// F1 over all rows, which is the share of right guesses.
    pub micro_f: f64,
    /// The mean F1 of the classes that occurred or were guessed.
    pub macro_f: f64,
    /// How long one training took.
    pub training_seconds: f64,
    /// How many support or relevance vectors one model kept.
    pub vectors: Option<usize>,
    /// The share of all mail that a replay moved.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub moved: Option<f64>,
    /// The share of those moves that were right.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub moved_right: Option<f64>,
    /// Each class.
    pub classes: Vec<ClassFigures>,
    /// For each class, how many of its rows were taken for each.
    pub confusion: Vec<Vec<usize>>,
}

impl Figures {
    /// The figures of a run on classes with these names.
    pub fn of(run: &Run, names: &[String]) -> Self {
        let (mut confusion, mut sizes) =
            (vec![vec![0; names.len()]; names.len()], vec![0; names.len()]);
        for &(truth, guess) in run.parts.iter().flatten() {
            sizes[truth] += 1;
            guess.into_iter().for_each(|guess| confusion[truth][guess] += 1);
        }
        let (mut classes, mut met) = (Vec::new(), 0);
        for (class, (name, &messages)) in names.iter().zip(&sizes).enumerate() {
            let (right, guessed) =
                (confusion[class][class], confusion.iter().map(|row| row[class]).sum());
            met += usize::from(messages + guessed > 0);
            classes.push(ClassFigures {
                name: name.clone(),
                messages,
                precision: percent(right, guessed),
                recall: percent(right, messages),
                f: percent(2 * right, messages + guessed),
            });
        }
        let messages = sizes.iter().sum();
        Self {
            learner: run.learner.name(),
            messages,
            micro_f: percent((0..names.len()).map(|class| confusion[class][class]).sum(), messages),
            macro_f: classes.iter().map(|class| class.f).sum::<f64>() / met.max(1) as f64,
            training_seconds: run.seconds,
            vectors: Some(run.vectors).filter(|&vectors| vectors > 0),
            moved: run.moves.map(|moves| percent(moves.made, messages)),
            moved_right: run
                .moves
                .filter(|moves| moves.made > 0)
                .map(|moves| percent(moves.right, moves.made)),
            classes,
            confusion,
        }
    }

    /// The headings of [`Figures::cells`].
    pub fn headings(&self) -> Vec<String> {
        let all =
            ["learner", "micro F", "macro F", "training, s", "vectors", "moved", "moved right"];
        all.into_iter().take(self.cells().len()).map(String::from).collect()
    }

    /// Its line of a table.
    pub fn cells(&self) -> Vec<String> {
        let number = |value: Option<f64>| value.map_or("-".into(), |value| format!("{value:.2}"));
        let mut cells = vec![self.learner.to_owned()];
        cells.extend([self.micro_f, self.macro_f, self.training_seconds].map(Some).map(number));
        cells.push(self.vectors.map_or("-".into(), |vectors| vectors.to_string()));
        cells.extend(
            self.moved.into_iter().flat_map(|moved| [Some(moved), self.moved_right].map(number)),
        );
        cells
    }
}

/// Student's paired t-test on micro F: over the folds, or over the messages if there is one part.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct PairedTest {
    /// The learners.
    pub learners: [&'static str; 2],
    /// By how many points the first leads, on average.
    pub difference: f64,
    /// The statistic.
    pub t: f64,
    /// One less than the number of pairs.
    pub degrees_of_freedom: usize,
    /// The chance of so large a difference, either way, between equal learners.
    pub p: f64,
}

impl PairedTest {
    /// The test between two runs of one protocol, if there are at least two pairs.
    pub fn of(first: &Run, second: &Run) -> Option<Self> {
        let scores = |run: &Run| {
            let score = |rows: &[(usize, Option<usize>)]| {
                percent(
                    rows.iter().filter(|&&(truth, guess)| guess == Some(truth)).count(),
                    rows.len(),
                )
            };
            match &run.parts[..] {
                [only] => only.chunks(1).map(score).collect::<Vec<_>>(),
                parts => parts.iter().map(|part| score(part)).collect(),
            }
        };
        let gaps: Vec<_> = scores(first).iter().zip(scores(second)).map(|(a, b)| a - b).collect();
        let degrees_of_freedom = gaps.len().checked_sub(1).filter(|&degrees| degrees > 0)?;
        let (pairs, degrees) = (gaps.len() as f64, degrees_of_freedom as f64);
        let difference = gaps.iter().sum::<f64>() / pairs;
        let variance = gaps.iter().map(|gap| (gap - difference).powi(2)).sum::<f64>() / degrees;
        let t = difference / (variance / pairs).sqrt().max(1e-9);
        let half = degrees / 2.0;
        let p = (degrees / (degrees + t * t)).inc_beta(half, 0.5, half.ln_beta(0.5));
        Some(Self {
            learners: [first, second].map(|run| run.learner.name()),
            difference,
            t,
            degrees_of_freedom,
            p,
        })
    }
}

impl std::fmt::Display for PairedTest {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { learners: [first, second], difference, t, degrees_of_freedom, p } = *self;
        let leader = if difference > 0.0 { first } else { second };
        match p < 0.05 {
            true => write!(out, "{leader} is better, by {:.2} points", difference.abs()),
            false => write!(out, "{first} and {second} differ by no more than chance"),
        }?;
        write!(out, " (paired t = {t:.2}, {degrees_of_freedom} degrees of freedom, p = {p:.4}).")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::evaluate::classes::Algorithm;

    fn run(parts: Vec<Vec<(usize, Option<usize>)>>) -> Run {
        Run {
            learner: Algorithm::Svm,
            parts,
            seconds: 0.0,
            vectors: 0,
            converged: true,
            moves: None,
        }
    }

    #[test]
    fn macro_f_leaves_out_a_class_that_never_came_up() {
        let rows = vec![(0, Some(0)), (0, Some(0)), (0, Some(1)), (1, Some(1)), (1, None)];
        let figures = Figures::of(&run(vec![rows]), &["a", "b", "c"].map(String::from));
        assert_eq!((figures.micro_f, figures.macro_f), (60.0, (80.0 + 50.0) / 2.0));
        assert_eq!(figures.confusion, [[2, 1, 0], [0, 1, 0], [0, 0, 0]]);
    }

    #[test]
    fn the_t_test_matches_scipys() {
        let fold = |right: usize| (0..10).map(|row| (0, Some(usize::from(row >= right)))).collect();
        let [first, second] =
            [[9, 8, 10, 7, 9], [7, 8, 7, 6, 8]].map(|rights| run(rights.map(fold).into()));
        let PairedTest { t, p, .. } = PairedTest::of(&first, &second).unwrap();
        assert!((t - 2.7456).abs() < 1e-4 && (p - 0.0516).abs() < 1e-4, "{t} {p}");
        assert_eq!(PairedTest::of(&first, &first).unwrap().p, 1.0);
    }
}
