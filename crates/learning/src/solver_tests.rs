//! The solvers on sparse vectors, held to the conditions that define their optima.

use fastrand::Rng;

use super::columns::Columns;
use super::kernel::{Gram, Kernel, Points};
use super::multiclass::{self, Example, best};
use super::rvm::{self, logistic};
use super::smo::{self, Labelled, Machine};
use super::sparse::Sparse;

/// Points of several classes that overlap: each class favours its own coordinates.
fn clouds(count: usize, classes: usize, rng: &mut Rng) -> (Vec<Sparse>, Vec<usize>) {
    let point = |number: usize| {
        let class = number % classes;
        let entry = |_| {
            let own = if rng.f32() < 0.6 { class } else { rng.usize(..classes) };
            ((own * 5 + rng.usize(..5)) as u32, rng.f32())
        };
        ((0..6).map(entry).collect::<Sparse>().normalised(), class)
    };
    (0..count).map(point).unzip()
}

fn labelled(classes: &[usize], cost: f32) -> Vec<Labelled> {
    let signed = |class: usize| if class == 0 { cost } else { -cost };
    let points = classes.iter().enumerate();
    points.map(|(point, &class)| Labelled { point, signed_cost: signed(class) }).collect()
}

fn product(x: &Sparse, y: &Sparse) -> f32 {
    let pairs = x.entries().iter().flat_map(|a| y.entries().iter().map(move |b| (a, b)));
    pairs.filter(|(a, b)| a.0 == b.0).map(|(a, b)| a.1 * b.1).sum()
}

const KERNELS: [Kernel; 4] = [
    Kernel::Linear,
    Kernel::Polynomial { gamma: 0.5, offset: 1.0, degree: 3 },
    Kernel::Rbf { gamma: 2.0 },
    Kernel::Sigmoid { gamma: 0.5, offset: -0.25 },
];

#[test]
fn kernel_rows_follow_the_formulas() {
    let (vectors, _) = clouds(21, 2, &mut Rng::with_seed(1));
    let points = Points::new(&vectors).shared();
    let rows = KERNELS.map(|kernel| points.row(kernel, 3));
    for (index, other) in vectors.iter().enumerate() {
        let dot = product(&vectors[3], other);
        let expected =
            [dot, (0.5 * dot + 1.0).powi(3), (4.0 * (dot - 1.0)).exp(), (0.5 * dot - 0.25).tanh()];
        for (row, expected) in rows.iter().zip(expected) {
            assert!((row[index] - expected).abs() < 1e-5, "{} {expected}", row[index]);
        }
    }
}

#[test]
fn the_kernel_solver_meets_the_kkt_conditions_with_any_cache_and_from_a_lower_cost() {
    for (seed, kernel) in (0..8).zip(KERNELS.into_iter().cycle()) {
        let (vectors, classes) = clouds(400, 2, &mut Rng::with_seed(seed));
        let points = Points::new(&vectors);
        let mut gram = Gram::with_cache(&points, kernel, if seed < 4 { 0 } else { 1 << 20 });
        let mut machine = Machine::new(&labelled(&classes, 2.0));
        for cost in [2.0, 16.0] {
            assert!(machine.solve(&mut gram));
            let mut betas = vec![0.0; vectors.len()];
            machine.support().for_each(|(point, beta)| betas[point] = beta);
            assert!(betas.iter().sum::<f64>().abs() < 1e-6);
            for (point, margin) in
                machine.margins(&mut gram, &Vec::from_iter(0..400)).into_iter().enumerate()
            {
                let sign = if classes[point] == 0 { 1.0 } else { -1.0 };
                let (alpha, margin) = (sign * betas[point], sign * margin);
                assert!((0.0..=cost).contains(&alpha));
                assert!(alpha == cost || margin > 0.998, "{kernel:?} {alpha} {margin}");
                assert!(alpha == 0.0 || margin < 1.002, "{kernel:?} {alpha} {margin}");
            }
            machine.raise_costs(8.0);
        }
    }
}

#[test]
fn one_class_or_none_gives_finite_margins() {
    let (vectors, _) = clouds(5, 2, &mut Rng::with_seed(1));
    assert_eq!(smo::margins(&vectors, Kernel::Linear, &[]), [0.0; 5]);
    assert_eq!(smo::margins(&vectors, Kernel::Linear, &labelled(&[0, 0], 1.0)), [1.0; 5]);
}

#[test]
fn no_nudge_improves_the_many_class_svm() {
    let mut rng = Rng::with_seed(2);
    let (vectors, classes) = clouds(200, 4, &mut rng);
    let examples: Vec<_> =
        vectors.iter().zip(&classes).map(|(x, &class)| Example { x, class, cost: 0.5 }).collect();
    let primal = |linear: &multiclass::Linear| {
        let loss = |one: &Example<'_>| {
            let mut scores = linear.scores(one.x);
            scores[one.class] -= 1.0;
            one.cost * (scores[best(&scores)] - scores[one.class])
        };
        let squares = (0..20).flat_map(|index| linear.row(index)).map(|w| w * w / 2.0);
        squares.sum::<f32>() + examples.iter().map(loss).sum::<f32>()
    };
    let trained = multiclass::train(&examples, 4, 1e-3, &mut rng);
    assert!((1..200).contains(&trained.iter().filter(|duals| duals.is_empty()).count()));
    let mut linear = multiclass::Linear::zero(20, 4);
    for (x, duals) in vectors.iter().zip(trained) {
        duals.into_iter().for_each(|(class, dual)| linear.add(x, class, dual));
    }
    for _ in 0..300 {
        let mut nudged = linear.clone();
        nudged.add(&vectors[rng.usize(..200)], rng.usize(..4), (rng.f32() - 0.5) / 2.0);
        assert!(primal(&nudged) > primal(&linear) - 0.01);
    }
}

#[test]
fn the_rvm_is_sparse_and_finds_the_chances_that_made_its_labels() {
    let mut rng = Rng::with_seed(4);
    let design =
        nalgebra::DMatrix::from_fn(3000, 60, |_, at| if at == 0 { 1.0 } else { rng.f32() - 0.5 });
    let truth = |row: usize| f64::from(6.0 * design[(row, 7)] - 4.0 * design[(row, 31)] - 1.0);
    let targets: Vec<_> = (0..3000).map(|row| rng.f64() < logistic(truth(row))).collect();
    let model = rvm::train(&design, &targets);
    let error = |row: usize| {
        let logit = model.iter().map(|one| one.weight * f64::from(design[(row, one.basis)])).sum();
        (logistic(logit) - logistic(truth(row))).abs()
    };
    assert!(model.len() < 25 && (0..3000).map(error).sum::<f64>() / 3000.0 < 0.03, "{model:?}");
}

#[test]
fn an_index_gives_every_product_also_after_it_has_grown() {
    for seed in 0..20 {
        let mut rng = Rng::with_seed(seed);
        let mut vector =
            || (0..rng.usize(..9)).map(|_| (rng.u32(..12) << (seed + 8), rng.f32())).collect();
        let vectors: Vec<Sparse> = (0..30).map(|_| vector()).collect();
        let index = Columns::new(&vectors[..20]).with((20..).zip(&vectors[20..]));
        let mut products = [0.0; 30];
        index.add_products(&vectors[0], &mut products);
        assert!(
            vectors
                .iter()
                .zip(products)
                .all(|(x, found)| (product(x, &vectors[0]) - found).abs() < 1e-5)
        );
    }
}

#[test]
fn scaling_is_fitted_on_the_training_part_alone() {
    let rows =
        [[10.0, 0.0], [30.0, 4.0], [50.0, 8.0]].map(|row| (1..).zip(row).collect::<Sparse>());
    let scaled = super::scaling::scaled(&rows, &[&rows[0], &rows[1]]);
    assert_eq!([scaled[0].entries(), scaled[2].entries()], [&[][..], &[(1, 2.0), (2, 2.0)]]);
}

#[test]
fn the_contrast_is_the_divergence_from_the_classes_shares() {
    let [both, one] =
        [&[0, 1][..], &[0, 2]].map(|at| at.iter().map(|&at| (at, 1.0)).collect::<Sparse>());
    let found = super::contrast::Contrast::of([(&both, 0), (&one, 1)]);
    let expected = 0.75 * 1.5f32.ln() + 0.25 * 0.5f32.ln();
    assert!(found[0].divergence < 1e-6 && (found[1].divergence - expected).abs() < 1e-6);
}
