//! The neural tagger: one layer of rectified units over the cues, and a softmax over the tags.
//!
//! With `E` a row for each cue and `W` a row for each unit, `h = max(0, Σ E_cue)` and
//! `p = softmax(h W)`. It is trained on `−ln p_tag` by stochastic gradient descent, with dropout on
//! the cues and on `h`, a rate that falls evenly, and AdaGrad for each row of `E`. `E` starts at
//! zero, so a cue that taught little has a small row and can be left out.

use fastrand::Rng;

use super::tagger::{HIDDEN, Scores, log_softmax, scores};
use super::tags::Tag;
use super::train::Course;

const EPOCHS: usize = 6;
const INPUT_RATE: f32 = 0.12;
const OUTPUT_RATE: f32 = 0.01;
/// AdaGrad's sum of squares starts here.
const INERTIA: f32 = 30.0;
/// A word with a smaller loss is not stepped on, which spares most of the work.
const SETTLED: f32 = 0.002;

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
pub(super) fn train(course: &mut Course) -> (Vec<Hidden>, [Scores; HIDDEN]) {
    let (mut rng, mut kept) = (course.rng.fork(), Vec::new());
    let mut network = Network {
        input: vec![[0.0; HIDDEN]; course.rows()],
        squares: vec![INERTIA; course.rows()],
        output: std::array::from_fn(|_| std::array::from_fn(|_| rng.f32() - 0.5)),
    };
    // The first row is the units' bias, and starts them switched on.
    network.input.iter_mut().take(1).for_each(|bias| bias.fill(0.1));
    for epoch in 0..EPOCHS {
        course.pass(|rows, tag| {
            kept.clear();
            kept.extend(rows.iter().filter(|_| survives(&mut rng)).map(|&row| row as usize));
            network.step(&kept, tag, (EPOCHS - epoch) as f32 / EPOCHS as f32, &mut rng);
        });
    }
    (network.input, network.output)
}

/// Dropout takes a quarter. What is left of the units is made larger by [`GAIN`].
fn survives(rng: &mut Rng) -> bool {
    rng.u8(..) >= 64
}
const GAIN: f32 = 4.0 / 3.0;

impl Network {
    fn step(&mut self, rows: &[usize], tag: Tag, pace: f32, rng: &mut Rng) {
        let mut sums: Hidden = [0.0; HIDDEN];
        for &row in rows {
            sums.iter_mut().zip(self.input[row]).for_each(|(sum, weight)| *sum += weight);
        }
        let hidden = sums.map(|sum| GAIN * sum.max(0.0) * f32::from(survives(rng)));
        let logs = log_softmax(scores(&hidden, &self.output));
        if logs[tag.index()] > -SETTLED {
            return;
        }
        let mut error = logs.map(f32::exp);
        error[Tag::COUNT..].fill(0.0);
        error[tag.index()] -= 1.0;

        let mut gradient = [0.0; HIDDEN];
        for unit in (0..HIDDEN).filter(|&unit| hidden[unit] > 0.0) {
            for (weight, error) in self.output[unit].iter_mut().zip(error) {
                gradient[unit] += GAIN * *weight * error;
                *weight -= pace * OUTPUT_RATE * hidden[unit] * error;
            }
        }
        let square: f32 = gradient.iter().map(|slope| slope * slope).sum();
        for &row in rows {
            self.squares[row] += square;
            let rate = pace * INPUT_RATE / self.squares[row].sqrt();
            self.input[row]
                .iter_mut()
                .zip(gradient)
                .for_each(|(weight, slope)| *weight -= rate * slope);
        }
    }
}
