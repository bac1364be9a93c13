//! Error rates, with 95% confidence intervals. All figures are in percent.

use super::Outcome;
use crate::learning::percent;
use crate::model::Class;

/// The normal quantile for 95%.
const Z: f64 = 1.96;

/// A figure and its interval.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    /// The figure.
    pub value: f64,
    /// The interval's lower end.
    pub low: f64,
    /// Its upper end.
    pub high: f64,
}

impl Estimate {
    /// A proportion, with Wilson's interval, which holds up near zero.
    fn proportion(hits: usize, total: usize) -> Self {
        let (p, n) = (hits as f64 / total as f64, total as f64);
        let (middle, spread) =
            (p + Z * Z / (2.0 * n), Z * (p * (1.0 - p) / n + Z * Z / (4.0 * n * n)).sqrt());
        let end = |end: f64| 100.0 * (end / (1.0 + Z * Z / n)).clamp(0.0, 1.0);
        Self { value: 100.0 * p, low: end(middle - spread), high: end(middle + spread) }
    }
}

/// How a run went.
#[derive(Clone, Debug)]
pub struct Measures {
    /// How many messages were scored.
    pub messages: usize,
    /// How many of them are spam.
    pub spam: usize,
    /// The chance that a spam scores below a ham.
    pub roca: Estimate,
    /// Ham at or above 5.0.
    pub ham_lost: Estimate,
    /// Spam below 5.0.
    pub spam_missed: Estimate,
    /// The share of spam verdicts that are right.
    pub precision: f64,
    /// The share of spam that is caught.
    pub recall: f64,
    /// F1 over all messages, which is the share of right verdicts.
    pub micro_f: f64,
    /// The mean of the two classes' F1.
    pub macro_f: f64,
}

/// The points of the ham and of the spam, each in rising order.
pub(super) fn sorted_points(outcomes: &[Outcome]) -> [Vec<f64>; 2] {
    Class::BOTH.map(|class| {
        let mut points: Vec<_> = outcomes
            .iter()
            .filter(|outcome| outcome.class == class)
            .map(|outcome| outcome.score.points)
            .collect();
        points.sort_by(f64::total_cmp);
        points
    })
}

impl Measures {
    /// 1-ROCA, ham lost and spam missed.
    pub fn error_rates(&self) -> [Estimate; 3] {
        [self.roca, self.ham_lost, self.spam_missed]
    }

    /// The measures of these outcomes, if both classes are among them.
    pub fn of(outcomes: &[Outcome]) -> Option<Self> {
        let [ham, spam] = sorted_points(outcomes);
        if ham.is_empty() || spam.is_empty() {
            return None;
        }
        let wrong = |class: Class| {
            outcomes
                .iter()
                .filter(|outcome| outcome.class == class && outcome.score.class() != class)
                .count()
        };
        let (lost, missed) = (wrong(Class::Ham), wrong(Class::Spam));
        let (caught, passed) = (spam.len() - missed, ham.len() - lost);
        let f1 = |right: usize| percent(2 * right, 2 * right + lost + missed);
        Some(Self {
            messages: outcomes.len(),
            spam: spam.len(),
            roca: roca(&ham, &spam),
            ham_lost: Estimate::proportion(lost, ham.len()),
            spam_missed: Estimate::proportion(missed, spam.len()),
            precision: percent(caught, caught + lost),
            recall: percent(caught, spam.len()),
            micro_f: percent(caught + passed, outcomes.len()),
            macro_f: (f1(caught) + f1(passed)) / 2.0,
        })
    }
}

/// The area above the ROC curve. The interval is DeLong's, on the logit scale.
fn roca(ham: &[f64], spam: &[f64]) -> Estimate {
    let share_below = |sorted: &[f64], points: f64| {
        (sorted.partition_point(|&other| other < points)
            + sorted.partition_point(|&other| other <= points)) as f64
            / (2 * sorted.len()) as f64
    };
    let by_ham: Vec<_> = ham.iter().map(|&points| share_below(spam, points)).collect();
    let by_spam: Vec<_> = spam.iter().map(|&points| 1.0 - share_below(ham, points)).collect();
    let area = by_ham.iter().sum::<f64>() / ham.len() as f64;
    if area == 0.0 || area == 1.0 {
        // With no pair out of order there is no variance; the smaller class bounds the rate.
        let fewer = ham.len().min(spam.len());
        return Estimate::proportion(if area == 0.0 { 0 } else { fewer }, fewer);
    }
    let variance = |shares: &[f64]| {
        shares.iter().map(|share| (share - area).powi(2)).sum::<f64>()
            / (shares.len() * (shares.len().max(2) - 1)) as f64
    };
    let spread = Z * (variance(&by_ham) + variance(&by_spam)).sqrt() / (area * (1.0 - area));
    let end = |shift: f64| 100.0 / (1.0 + (1.0 - area) / area * (-shift).exp());
    Estimate { value: 100.0 * area, low: end(-spread), high: end(spread) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Score;

    #[test]
    fn a_small_run_gives_the_figures_worked_out_by_hand() {
        let rows = [
            (Class::Ham, 0.0),
            (Class::Ham, 2.0),
            (Class::Ham, 6.0),
            (Class::Spam, 2.0),
            (Class::Spam, 9.0),
        ];
        let outcomes =
            rows.map(|(class, points)| Outcome { index: 0, class, score: Score::of(points, 0.0) });
        let measures = Measures::of(&outcomes).unwrap();
        // Of six pairs, one is out of order and one is tied.
        assert!((measures.roca.value - 25.0).abs() < 1e-9);
        assert_eq!(
            (measures.spam_missed.value, measures.precision, measures.micro_f),
            (50.0, 50.0, 60.0)
        );
        assert!((measures.macro_f - (50.0 + 200.0 / 3.0) / 2.0).abs() < 1e-9);
    }

    #[test]
    fn wilsons_interval_matches_the_published_one() {
        let Estimate { low, high, .. } = Estimate::proportion(10, 100);
        assert!((low - 5.52).abs() < 0.01 && (high - 17.44).abs() < 0.01, "{low} {high}");
    }
}
