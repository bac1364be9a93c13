//! A multi-class classifier, trained as an SVM or an RVM. Its scores are sums over a vector's products with the examples.
//!
//! The basis functions are a constant, the product with each class's centroid, and the product with
//! each example. A class's score is a weighted sum of a few of them. Vectors have length 1 at most.

use fastrand::Rng;
use foldhash::HashMap;
use nalgebra::DMatrix;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::columns::Columns;
use super::multiclass::{self, Example, best};
use super::rvm;
use super::sparse::Sparse;

/// Solving more exactly than this sorts no better.
const TOLERANCE: f32 = 0.1;
/// The weight of a class's centroid beside the SVM's weights.
const CENTROID_WEIGHT: f32 = 1.5;
/// The RVM's matrix has at most this many numbers. Past that, it chooses among a sample of the examples.
const MAX_DESIGN: usize = 24 << 20;

/// The learning algorithm.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Method {
    /// Crammer and Singer's SVM.
    #[default]
    Svm,
    /// A relevance vector machine for each class against the rest.
    Rvm,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Basis {
    Constant,
    Centroid(u32),
    Example(u32),
}

/// What a classifier has learned.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Classifier {
    method: Method,
    cost: f32,
    /// Each example's class, unless it was withdrawn.
    examples: Vec<Option<u32>>,
    /// For each class, the squared length of the sum of its examples.
    sums: Vec<f32>,
    /// For each class, its basis functions and their weights.
    terms: Vec<Vec<(Basis, f32)>>,
}

impl Classifier {
    /// Trains on vectors, of which `index` is the index. `cost` is the SVM's `C`.
    pub fn train(
        method: Method,
        cost: f32,
        vectors: &[Sparse],
        classes: &[usize],
        index: &Columns,
    ) -> Self {
        let count = classes.iter().max().map_or(0, |last| last + 1);
        let mut members = vec![Vec::new(); count];
        vectors.iter().zip(classes).for_each(|(vector, &class)| members[class].push(vector));
        let sum =
            |members: &Vec<&Sparse>| members.iter().flat_map(|x| x.entries()).copied().collect();
        let sums: Vec<Sparse> = members.par_iter().map(sum).collect();
        let mut classifier = Self {
            method,
            cost,
            examples: classes.iter().map(|&class| Some(class as u32)).collect(),
            sums: sums.iter().map(Sparse::norm).collect(),
            terms: Vec::new(),
        };
        classifier.terms = match method {
            Method::Svm => train_svm(vectors, classes, &members, cost),
            Method::Rvm => train_rvm(vectors, classes, &sums, index),
        };
        classifier
    }

    /// Each example's class, unless it was withdrawn.
    pub fn examples(&self) -> impl ExactSizeIterator<Item = Option<usize>> + DoubleEndedIterator {
        self.examples.iter().map(|class| class.map(|class| class as usize))
    }

    /// How many examples are support vectors or relevance vectors.
    pub fn vectors(&self) -> usize {
        let example = |&(basis, _): &(Basis, f32)| match basis {
            Basis::Example(example) => Some(example),
            _ => None,
        };
        self.terms.iter().flatten().filter_map(example).collect::<foldhash::HashSet<_>>().len()
    }

    /// For each class, the sum of the products with its examples, and how many it has.
    fn by_class(&self, products: &[f32]) -> Vec<(f32, usize)> {
        let mut sums = vec![(0.0, 0); self.sums.len()];
        for (class, product) in self.examples().zip(products) {
            if let Some(class) = class {
                sums[class] = (sums[class].0 + product, sums[class].1 + 1);
            }
        }
        sums
    }

    /// Each class's score, from a vector's product with each example. One without examples has −∞.
    pub fn scores(&self, products: &[f32]) -> Vec<f32> {
        let sums = self.by_class(products);
        let value = |&(basis, weight): &(Basis, f32)| match basis {
            Basis::Constant => weight,
            Basis::Centroid(class) => {
                weight * cosine(sums[class as usize].0, self.sums[class as usize])
            }
            Basis::Example(example) => weight * products[example as usize],
        };
        let score = |(terms, &(_, examples)): (&Vec<_>, &(f32, usize))| {
            if examples == 0 { f32::NEG_INFINITY } else { terms.iter().map(value).sum() }
        };
        self.terms.iter().zip(&sums).map(score).collect()
    }

    /// The RVM's probability of each class, given the scores.
    pub fn probabilities(&self, scores: &[f32]) -> Option<Vec<f64>> {
        let chances = scores.iter().map(|&score| rvm::logistic(score.into()));
        let total = chances.clone().sum::<f64>().max(f64::MIN_POSITIVE);
        (self.method == Method::Rvm).then(|| chances.map(|chance| chance / total).collect())
    }

    /// Adds an example, given its squared length and its products with the earlier ones. The SVM
    /// takes one step on it. The RVM's centroids move, and the rest waits for the next training.
    pub fn add(&mut self, class: usize, norm: f32, products: &[f32]) {
        while self.terms.len() <= class {
            let is_svm = self.method == Method::Svm;
            self.terms.push(if is_svm {
                prior(self.terms.len())
            } else {
                vec![(Basis::Constant, -9.0)]
            });
            self.sums.push(0.0);
        }
        if self.method == Method::Svm && norm > 0.0 {
            let support = |&(basis, weight): &(Basis, f32)| match basis {
                Basis::Example(example) => weight * products[example as usize],
                _ => 0.0,
            };
            let scores = self.terms.iter().map(|terms| terms.iter().map(support).sum()).collect();
            let example = Basis::Example(self.examples.len() as u32);
            for (class, dual) in multiclass::first_duals(scores, class, norm, self.cost) {
                self.terms[class].push((example, dual));
            }
        }
        self.sums[class] += 2.0 * self.by_class(products)[class].0 + norm;
        self.examples.push(Some(class as u32));
    }

    /// Removes an example's influence. Its class's centroid is updated as if it were an average member.
    pub fn withdraw(&mut self, example: usize) {
        let Some(class) = self.examples[example].take() else { return };
        let left = self.examples.iter().filter(|&&other| other == Some(class)).count() as f32;
        self.sums[class as usize] *= (left / (left + 1.0)).powf(1.5);
        for terms in &mut self.terms {
            terms.retain(|&(basis, _)| basis != Basis::Example(example as u32));
        }
    }

    /// The best class.
    pub fn classify(&self, products: &[f32]) -> usize {
        best(&self.scores(products))
    }
}

fn cosine(product: f32, squared_length: f32) -> f32 {
    if squared_length > 1e-6 { product / squared_length.sqrt() } else { 0.0 }
}

/// The SVM alone favours large classes, and trusts the few odd examples at a class's edge too much.
/// Each class's centroid, added to its weights, makes up for both.
fn prior(class: usize) -> Vec<(Basis, f32)> {
    vec![(Basis::Centroid(class as u32), CENTROID_WEIGHT)]
}

fn train_svm(
    vectors: &[Sparse],
    classes: &[usize],
    members: &[Vec<&Sparse>],
    cost: f32,
) -> Vec<Vec<(Basis, f32)>> {
    let sizes = members.iter().map(|members| members.len() as f32);
    let usual = sizes.map(|size| size * size).sum::<f32>() / vectors.len() as f32;
    let compact = compacted(vectors);
    let example = |(x, &class): (_, &usize)| Example {
        x,
        class,
        cost: cost * (usual / members[class].len() as f32).sqrt(),
    };
    let examples: Vec<_> = compact.iter().zip(classes).map(example).collect();
    let trained = multiclass::train(&examples, members.len(), TOLERANCE, &mut Rng::with_seed(1));
    let mut terms: Vec<_> = (0..members.len()).map(prior).collect();
    for (example, duals) in (0..).zip(trained) {
        duals
            .into_iter()
            .for_each(|(class, dual)| terms[class].push((Basis::Example(example), dual)));
    }
    terms
}

/// Vectors with the same products in few coordinates: those that only one uses become a single one.
fn compacted(vectors: &[Sparse]) -> Vec<Sparse> {
    let (mut names, mut next) = (HashMap::<u32, Option<u32>>::default(), vectors.len() as u32);
    for &(index, _) in vectors.iter().flat_map(Sparse::entries) {
        let name_it = |name: &mut Option<u32>| {
            next += u32::from(name.is_none());
            name.get_or_insert(next);
        };
        names.entry(index).and_modify(name_it).or_default();
    }
    let compact = |(own, vector): (u32, &Sparse)| {
        let named = vector.entries().iter().map(|(index, value)| (names[index], *value));
        let alone =
            named.clone().filter(|(name, _)| name.is_none()).map(|(_, value)| value * value);
        let shared = named.filter_map(|(name, value)| Some((name?, value)));
        shared.chain([(own, alone.sum::<f32>().sqrt())]).collect()
    };
    (0..).zip(vectors).map(compact).collect()
}

/// An example's product with itself is left out of every basis function. New vectors have no such
/// term, and with it each example would merely explain its own label.
fn train_rvm(
    vectors: &[Sparse],
    classes: &[usize],
    sums: &[Sparse],
    index: &Columns,
) -> Vec<Vec<(Basis, f32)>> {
    let mut candidates: Vec<_> = (0..vectors.len() as u32).collect();
    Rng::with_seed(1).shuffle(&mut candidates);
    candidates.truncate(MAX_DESIGN / vectors.len().max(1));
    let centroids = (0..sums.len() as u32).map(Basis::Centroid);
    let examples = candidates.into_iter().map(Basis::Example);
    let bases: Vec<_> = [Basis::Constant].into_iter().chain(centroids).chain(examples).collect();
    let mut design = DMatrix::zeros(vectors.len(), bases.len());
    for (at, &basis) in bases.iter().enumerate() {
        let column = &mut design.as_mut_slice()[at * vectors.len()..][..vectors.len()];
        match basis {
            Basis::Constant => column.fill(1.0),
            Basis::Example(example) => {
                index.add_products(&vectors[example as usize], column);
                column[example as usize] = 0.0;
            }
            Basis::Centroid(class) => {
                let (sum, whole) = (&sums[class as usize], sums[class as usize].norm());
                index.add_products(sum, column);
                for ((cell, vector), &of) in column.iter_mut().zip(vectors).zip(classes) {
                    let own = if of == class as usize { vector.norm() } else { 0.0 };
                    let length = if own > 0.0 { whole - 2.0 * *cell + own } else { whole };
                    *cell = cosine(*cell - own, length);
                }
            }
        }
    }
    let train = |class: usize| {
        let targets: Vec<_> = classes.iter().map(|&of| of == class).collect();
        let relevant = rvm::train(&design, &targets);
        relevant.into_iter().map(|one| (bases[one.basis], one.weight as f32)).collect()
    };
    (0..sums.len()).into_par_iter().with_max_len(1).map(train).collect()
}
