//! Trains a tagger of either kind.

use super::labelled::Sentence;
use super::tagger::{Head, Tagger, TaggerFile, TaggerKind};
use super::training_set::TrainingSet;
use super::{network, svm};

impl TaggerKind {
    /// Trains a tagger, with the mask method or without. The same sentences give the same tagger.
    pub fn train(self, sentences: &[&Sentence], is_masked: bool) -> Tagger {
        let mut training = TrainingSet::new(sentences, is_masked);
        let (features, rows, head) = match self {
            Self::Svm => {
                let weights = svm::train(&mut training);
                let (features, rows, unit) = training.pack(&weights);
                (features, rows, Head::Linear(unit * svm::LOGIT_SCALE))
            }
            Self::Network => {
                let (input, output) = network::train(&mut training);
                let (features, rows, unit) = training.pack(&input);
                (
                    features,
                    rows,
                    Head::Network(Box::new(output.map(|weights| weights.map(|w| w * unit)))),
                )
            }
        };
        Tagger::new(TaggerFile { words: training.words, features, rows, head })
    }
}
