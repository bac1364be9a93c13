//! A kernel SVM for any number of classes: one machine for each pair, and a vote, as in LIBSVM.

use super::kernel::{Gram, Kernel, Points};
use super::multiclass::best;
use super::smo::{Labelled, Machine};

/// The predictions of the pairwise machines for one cost.
#[derive(Clone, Debug)]
pub struct Vote {
    /// The class of each.
    pub classes: Vec<usize>,
    /// How many points are support vectors of some machine.
    pub vectors: usize,
    /// Whether every machine met the tolerance.
    pub converged: bool,
}

/// Trains on some points, each given with its class, and classifies others: once for each of
/// `costs`, which rise. All share one cache, and each starts from the last one's solution.
pub fn vote(
    points: &Points<'_>,
    kernel: Kernel,
    training: &[(usize, usize)],
    asked: &[usize],
    costs: &[f32],
) -> Vec<Vote> {
    let mut gram = Gram::new(points, kernel);
    let mut members =
        vec![Vec::new(); training.iter().map(|&(_, class)| class + 1).max().unwrap_or(1)];
    training.iter().for_each(|&(point, class)| members[class].push(point));
    let present: Vec<_> = (0..members.len()).filter(|&class| !members[class].is_empty()).collect();
    let ballot: Vec<_> = members.iter().map(|members| f32::from(!members.is_empty())).collect();
    let mut tallies =
        vec![(vec![ballot; asked.len()], vec![false; gram.size()], true); costs.len()];
    let pairs =
        present.iter().flat_map(|&a| present.iter().filter(move |&&b| a < b).map(move |&b| (a, b)));
    for (first, second) in pairs {
        let mut last: Option<(Machine, f32)> = None;
        for (&cost, (ballots, is_support, converged)) in costs.iter().zip(&mut tallies) {
            // The sigmoid's problem is not convex, so where it ends depends on where it starts.
            let mut machine = match last
                .take()
                .filter(|_| !matches!(kernel, Kernel::Sigmoid { .. }))
            {
                Some((mut machine, before)) => {
                    machine.raise_costs(f64::from(cost) / f64::from(before));
                    machine
                }
                None => {
                    let side = |class: usize, signed_cost: f32| {
                        members[class].iter().map(move |&point| Labelled { point, signed_cost })
                    };
                    Machine::new(&side(first, cost).chain(side(second, -cost)).collect::<Vec<_>>())
                }
            };
            *converged &= machine.solve(&mut gram);
            machine.support().for_each(|(point, _)| is_support[point] = true);
            for (ballot, margin) in ballots.iter_mut().zip(machine.margins(&mut gram, asked)) {
                ballot[if margin > 0.0 { first } else { second }] += 1.0;
            }
            last = Some((machine, cost));
        }
    }
    let count = |(ballots, is_support, converged): (Vec<Vec<f32>>, Vec<bool>, bool)| Vote {
        classes: ballots.iter().map(|ballot| best(ballot)).collect(),
        vectors: is_support.into_iter().filter(|&is| is).count(),
        converged,
    };
    tallies.into_iter().map(count).collect()
}
