//! Checks the mathematics against slow and plain versions of it, and against LIBLINEAR.

use std::fmt::Write;

use bytemuck::Zeroable;
use fastrand::Rng;
use special::Gamma;

use super::block::{Block, Row};
use super::counts::{Bags, MAX_COUNT};
use super::dirichlet::{Dirichlet, Tally};
use super::mixture::{Mixture, log_joint, responsibilities};
use super::svm::{Example, Weights, solve};

fn push(bags: &mut Bags, counts: &[usize]) {
    let occurrences =
        (0..).zip(counts).flat_map(|(token, &count)| std::iter::repeat_n(token, count));
    bags.push_counted(&occurrences.collect::<Vec<_>>(), &mut vec![0; counts.len()]);
}

fn bag_of(counts: &[usize]) -> Bags {
    let mut bags = Bags::default();
    push(&mut bags, counts);
    bags
}

fn random_counts(tokens: usize, rng: &mut Rng) -> Vec<usize> {
    (0..tokens).map(|_| if rng.bool() { 0 } else { rng.usize(..=MAX_COUNT) }).collect()
}

/// Its parameters have few digits, so a row holds them exactly.
fn random_dirichlet(tokens: usize, rng: &mut Rng) -> Dirichlet {
    let alpha: Vec<f32> = (0..tokens).map(|_| f32::from(rng.u8(16..48)) / 32.0).collect();
    Dirichlet { precision: alpha.iter().map(|&alpha| f64::from(alpha)).sum(), alpha }
}

fn log_dcm(counts: &[usize], alpha: &[f64]) -> f64 {
    let ln_gamma = |x: f64| Gamma::ln_gamma(x).0;
    let (s, n) = (alpha.iter().sum::<f64>(), counts.iter().sum::<usize>() as f64);
    let terms =
        counts.iter().zip(alpha).map(|(&x, &alpha)| ln_gamma(x as f64 + alpha) - ln_gamma(alpha));
    ln_gamma(s) - ln_gamma(s + n) + terms.sum::<f64>()
}

#[test]
fn the_untempered_fisher_vector_is_the_gradient_of_the_log_likelihood() {
    const TOKENS: usize = 12;
    const STEP: f64 = 1e-5;
    let rng = &mut Rng::with_seed(1);
    for _ in 0..20 {
        let components = [0.5, 0.3, 0.2].map(|weight| (weight, random_dirichlet(TOKENS, rng)));
        let (mixture, counts) =
            (Mixture { components: components.to_vec() }, random_counts(TOKENS, rng));
        // The parameters are each component's logit, and then its `ln α`s.
        let log_p = |component: usize, parameter: usize, shift: f64| {
            let factor = |j: usize, p: usize| {
                if (j, p) == (component, parameter) { shift.exp() } else { 1.0 }
            };
            let weight = |j: usize| components[j].0 * factor(j, 0);
            let alpha = |j: usize| {
                (0..TOKENS)
                    .map(|w| f64::from(components[j].1.alpha[w]) * factor(j, w + 1))
                    .collect::<Vec<_>>()
            };
            ((0..3).map(|j| weight(j) * log_dcm(&counts, &alpha(j)).exp()).sum::<f64>()
                / (0..3).map(weight).sum::<f64>())
            .ln()
        };
        let bags = bag_of(&counts);
        let parameters = components.iter().map(|(weight, dcm)| (*weight, dcm.precision));
        let shares =
            responsibilities(log_joint(bags.get(0), &mixture.log_table(), parameters), 1.0);
        for (j, (weight, dcm)) in components.iter().enumerate() {
            let mut rows = [Row::zeroed(); TOKENS];
            let mut block = Block::new(dcm, std::iter::repeat(1.0), &mut rows);
            let projection = block.project(&rows, bags.get(0)).0;
            block.add(&mut rows, bags.get(0), projection, shares[j]);
            let gradient =
                [f64::from(shares[j]) - weight].into_iter().chain(block.dense_weights(&rows));
            for (parameter, ours) in gradient.enumerate() {
                let measured =
                    (log_p(j, parameter, STEP) - log_p(j, parameter, -STEP)) / (2.0 * STEP);
                assert!(
                    (ours - measured).abs() < 1e-4,
                    "component {j}, parameter {parameter}: {ours} against {measured}"
                );
            }
        }
    }
}

#[test]
fn the_sparse_kernel_equals_the_dense_one() {
    const TOKENS: usize = 41;
    let rng = &mut Rng::with_seed(2);
    let dcm = random_dirichlet(TOKENS, rng);
    let metric: Vec<f32> = (0..TOKENS).map(|_| f32::from(rng.u8(1..12)) / 4.0).collect();
    let dense = |counts: &[usize]| -> Vec<f64> {
        let length = (dcm.precision + counts.iter().sum::<usize>() as f64).digamma()
            - dcm.precision.digamma();
        let feature = |w: usize| {
            let alpha = f64::from(dcm.alpha[w]);
            f64::from(metric[w])
                * alpha
                * ((counts[w] as f64 + alpha).digamma() - alpha.digamma() - length)
        };
        (0..TOKENS).map(feature).collect()
    };
    let inner = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    let mut rows = [Row::zeroed(); TOKENS];
    let (mut block, mut weights) =
        (Block::new(&dcm, metric.iter().copied(), &mut rows), vec![0.0; TOKENS]);
    for _ in 0..50 {
        let (counts, delta) = (random_counts(TOKENS, rng), rng.f32() - 0.5);
        let (bags, vector) = (bag_of(&counts), dense(&counts));
        let (projection, dot) = block.project(&rows, bags.get(0));
        let close = |ours: f32, plain: f64| {
            assert!((f64::from(ours) - plain).abs() < 2e-3, "{ours} against {plain}")
        };
        close(projection.norm(), inner(&vector, &vector));
        close(dot, inner(&weights, &vector));
        close(block.dot(&rows, bags.get(0), projection.times(0.5)), inner(&weights, &vector) / 2.0);
        block.add(&mut rows, bags.get(0), projection, delta);
        weights
            .iter_mut()
            .zip(vector)
            .for_each(|(weight, feature)| *weight += f64::from(delta) * feature);
    }
}

/// Draws from a DCM by Pólya's urn.
fn draw(alpha: &[f32], length: usize, rng: &mut Rng) -> Vec<usize> {
    let (mut counts, precision) = (vec![0; alpha.len()], alpha.iter().sum::<f32>());
    for drawn in 0..length {
        let mut left = rng.f32() * (precision + drawn as f32);
        let token = (0..alpha.len()).position(|w| {
            left -= alpha[w] + counts[w] as f32;
            left < 0.0
        });
        counts[token.unwrap_or(0)] += 1;
    }
    counts
}

#[test]
fn a_dirichlet_is_recovered_from_its_draws() {
    let rng = &mut Rng::with_seed(3);
    let alpha: Vec<f32> = (0..200).map(|w| if w % 2 == 0 { 0.1 } else { 0.5 }).collect();
    let mut tally = Tally::new(alpha.len());
    (0..4000).for_each(|_| tally.add(bag_of(&draw(&alpha, 20, rng)).get(0), 1.0));
    let fitted = tally.fit(|_| 1e-3, 10);
    assert!((fitted.precision / 60.0 - 1.0).abs() < 0.1, "{}", fitted.precision);
    let odd: f32 = fitted.alpha.iter().skip(1).step_by(2).sum();
    assert!((f64::from(odd) / fitted.precision - 5.0 / 6.0).abs() < 0.01);
}

#[test]
fn a_planted_mixture_and_its_count_are_recovered() {
    const TOKENS: usize = 150;
    for (seed, planted) in [(1, 1), (2, 2), (3, 3), (4, 5), (5, 4)] {
        let rng = &mut Rng::with_seed(seed);
        // Each component favours its own 25 tokens, and all use every token.
        let alpha = |j: usize| {
            (0..TOKENS).map(|w| if w / 25 == j { 1.6 } else { 0.16 }).collect::<Vec<f32>>()
        };
        let mut sample = Bags::default();
        for j in 0..planted {
            (0..150 + 50 * j).for_each(|_| push(&mut sample, &draw(&alpha(j), 30, rng)));
        }
        let mixture = Mixture::fit(&sample, TOKENS, 10, rng);
        assert_eq!(mixture.components.len(), planted, "seed {seed}");
        for j in 0..planted {
            let distance = |dcm: &Dirichlet| {
                let means = dcm.alpha.iter().zip(alpha(j)).map(|(&ours, truth)| {
                    f64::from(ours) / dcm.precision - f64::from(truth) / 60.0
                });
                means.map(f64::abs).sum::<f64>() / 2.0
            };
            let (weight, nearest) = mixture
                .components
                .iter()
                .min_by(|a, b| distance(&a.1).total_cmp(&distance(&b.1)))
                .unwrap();
            assert!(distance(nearest) < 0.1, "seed {seed}, component {j}: {}", distance(nearest));
            assert!((weight - (150 + 50 * j) as f64 / sample.iter().len() as f64).abs() < 0.02);
        }
    }
}

struct Dense(Vec<f32>);

impl Weights<Vec<f32>> for Dense {
    fn dot(&self, x: &Vec<f32>) -> f32 {
        self.0.iter().zip(x).map(|(w, x)| w * x).sum()
    }

    fn add(&mut self, x: &Vec<f32>, delta: f32) {
        self.0.iter_mut().zip(x).for_each(|(w, x)| *w += delta * x);
    }

    fn norm(&self, x: &Vec<f32>) -> f32 {
        x.iter().map(|x| x * x).sum()
    }
}

/// Two overlapping clouds, solved.
fn solved(cost: f32) -> (Dense, Vec<Example<Vec<f32>>>) {
    let rng = &mut Rng::with_seed(4);
    let example = |index: usize| {
        let sign = if index.is_multiple_of(3) { -1.0 } else { 1.0 };
        Example {
            x: (0..20).map(|_| rng.f32() - 0.5 + 0.08 * sign).collect(),
            sign,
            cost,
            dual: 0.0,
        }
    };
    let (mut weights, mut examples) =
        (Dense(vec![0.0; 20]), (0..300).map(example).collect::<Vec<_>>());
    assert!(solve(&mut weights, &mut examples, 1e-3, rng));
    (weights, examples)
}

#[test]
fn the_solver_closes_the_duality_gap() {
    let (weights, examples) = solved(1.0);
    let half_norm = weights.norm(&weights.0) / 2.0;
    let primal = half_norm
        + examples
            .iter()
            .map(|e| e.cost * (1.0 - e.sign * weights.dot(&e.x)).max(0.0))
            .sum::<f32>();
    let dual = examples.iter().map(|example| example.dual).sum::<f32>() - half_norm;
    assert!(primal > 10.0 && (primal - dual).abs() < 1e-3 * primal, "{primal} against {dual}");
}

#[test]
#[ignore = "needs liblinear-train"]
fn the_solver_agrees_with_liblinear() {
    for cost in [0.1, 1.0] {
        let ((weights, examples), folder) = (solved(cost), tempfile::tempdir().unwrap());
        let mut problem = String::new();
        for example in &examples {
            write!(problem, "{}", example.sign).unwrap();
            (1..).zip(&example.x).for_each(|(index, x)| write!(problem, " {index}:{x}").unwrap());
            problem.push('\n');
        }
        std::fs::write(folder.path().join("problem"), problem).unwrap();
        let arguments =
            ["-q", "-s", "3", "-e", "0.00001", "-c", &cost.to_string(), "problem", "model"];
        assert!(
            std::process::Command::new("liblinear-train")
                .args(arguments)
                .current_dir(&folder)
                .status()
                .unwrap()
                .success()
        );
        let model = std::fs::read_to_string(folder.path().join("model")).unwrap();
        assert!(model.contains("label 1 -1"));
        let theirs: Vec<f32> = model
            .split("\nw\n")
            .nth(1)
            .unwrap()
            .split_whitespace()
            .map(|w| w.parse().unwrap())
            .collect();
        assert_eq!(theirs.len(), weights.0.len());
        assert!(
            theirs.iter().zip(&weights.0).all(|(a, b)| (a - b).abs() < 0.01),
            "{theirs:?} against {:?}",
            weights.0
        );
    }
}
