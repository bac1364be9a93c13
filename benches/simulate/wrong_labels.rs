//! Replays a long stream whose lessons come from folders, some of them wrong, with each defence against that.

use anyhow::Result;
use fastrand::Rng;
use mailweir::internals::evaluate::{Filter, Outcome, Sample};
use mailweir::internals::lessons::{Label, Source};
use mailweir::internals::model::Settings;

use crate::Mail;
use crate::robustness::{show, show_heading};

pub fn run(mail: &Mail) -> Result<()> {
    let samples: Vec<_> =
        mail.iter().map(|(parsed, class)| Sample::new(String::new(), parsed, *class)).collect();
    let mut trusting = Settings::default();
    trusting.tuning.svm.doubted_margin = f32::INFINITY;
    let low_cost = Settings { cost: 1.0.try_into().ok(), ..trusting.clone() };
    show_heading();
    for (name, settings) in [
        ("doubting", Settings::default()),
        ("not doubting", trusting),
        ("not doubting, C = 1", low_cost),
    ] {
        for percent in [0, 2] {
            let (mut filter, mut rng) = (Filter::new(&settings), Rng::with_seed(1));
            let play = |(index, sample): (usize, &Sample)| {
                let score = filter.score(sample, None);
                let class =
                    if rng.u8(..100) < percent { sample.class.other() } else { sample.class };
                filter.teach(index, sample, Some(Label { class, source: Source::Folder }), None)?;
                Ok(Outcome { index, class: sample.class, score })
            };
            let outcomes = samples.iter().enumerate().map(play).collect::<Result<Vec<_>>>()?;
            show(&format!("{name}, {percent}% wrong labels"), &outcomes)?;
        }
    }
    Ok(())
}
