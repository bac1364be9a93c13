//! The neural tagger: one layer of rectified units over the features, and a softmax over the tags.
//!
//! With `E` a row for each feature and `W` a row for each unit, `h = max(0, Σ E_feature)` and
//! `p = softmax(h W)`. It is trained on `−ln p_tag` by stochastic gradient descent, with dropout on
//! the features and on `h`, a learning rate that falls linearly, and AdaGrad for each row of `E`. `E` starts at
//! zero, so a feature that mattered little has a small row and can be left out.

use fastrand::Rng;

use super::tagger::{HIDDEN, Scores, log_softmax, scores};
use super::tags::Tag;
use super::training_set::TrainingSet;

const EPOCHS: usize = 6;
const INPUT_RATE: f32 = 0.12;
const OUTPUT_RATE: f32 = 0.01;
/// AdaGrad's sum of squares starts here.
const INITIAL_SQUARES: f32 = 30.0;
/// A word with a smaller loss gets no gradient step, which saves most of the work.
const MIN_LOSS: f32 = 0.002;

type Hidden = [f32; HIDDEN];

struct Network {
    /// `E`.
    input: Vec<Hidden>,
    /// For each row of `E`, the sum of its squared gradients.
    squares: Vec<f32>,
    /// `W`.
    output: [Scores; HIDDEN],
}

/// `E` and `W`.
pub(super) fn train(training: &mut TrainingSet) -> (Vec<Hidden>, [Scores; HIDDEN]) {
    let (mut rng, mut kept) = (training.rng.fork(), Vec::new());
    let mut network = Network {
        input: vec![[0.0; HIDDEN]; training.rows()],
        squares: vec![INITIAL_SQUARES; training.rows()],
        output: std::array::from_fn(|_| std::array::from_fn(|_| rng.f32() - 0.5)),
    };
    // The first row is the units' bias, and starts them switched on.
    network.input.iter_mut().take(1).for_each(|bias| bias.fill(0.1));
    for epoch in 0..EPOCHS {
        training.pass(|rows, tag| {
            kept.clear();
            kept.extend(rows.iter().filter(|_| survives(&mut rng)).map(|&row| row as usize));
            network.step(&kept, tag, (EPOCHS - epoch) as f32 / EPOCHS as f32, &mut rng);
        });
    }
    (network.input, network.output)
}

/// Dropout removes a quarter. The remaining units are multiplied by [`DROPOUT_SCALE`].
fn survives(rng: &mut Rng) -> bool {
    rng.u8(..) >= 64
}
const DROPOUT_SCALE: f32 = 4.0 / 3.0;

impl Network {
    fn step(&mut self, rows: &[usize], tag: Tag, rate_factor: f32, rng: &mut Rng) {
        let mut sums: Hidden = [0.0; HIDDEN];
        for &row in rows {
            sums.iter_mut().zip(self.input[row]).for_each(|(sum, weight)| *sum += weight);
        }
        let hidden = sums.map(|sum| DROPOUT_SCALE * sum.max(0.0) * f32::from(survives(rng)));
        let logs = log_softmax(scores(&hidden, &self.output));
        if logs[tag.index()] > -MIN_LOSS {
            return;
        }
        let mut error = logs.map(f32::exp);
        error[Tag::COUNT..].fill(0.0);
        error[tag.index()] -= 1.0;

        let mut gradient = [0.0; HIDDEN];
        for unit in (0..HIDDEN).filter(|&unit| hidden[unit] > 0.0) {
            for (weight, error) in self.output[unit].iter_mut().zip(error) {
                gradient[unit] += DROPOUT_SCALE * *weight * error;
                *weight -= rate_factor * OUTPUT_RATE * hidden[unit] * error;
            }
        }
        let square: f32 = gradient.iter().map(|slope| slope * slope).sum();
        for &row in rows {
            self.squares[row] += square;
            let rate = rate_factor * INPUT_RATE / self.squares[row].sqrt();
            self.input[row]
                .iter_mut()
                .zip(gradient)
                .for_each(|(weight, slope)| *weight -= rate * slope);
        }
    }
}
