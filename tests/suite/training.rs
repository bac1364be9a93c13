//! The filter depends on its lessons, and not on their order or on the way that its users give them.

use std::sync::Arc;

use mailweir::internals::evaluate::key;
use mailweir::internals::features::{self, Envelope};
use mailweir::internals::model::{
    Candidate, Class, Examples, Lesson, Marks, Owner, Score, Settings,
};

use crate::support::varied::Varied;

fn examples(mail: impl Iterator<Item = (Lesson, String)>) -> Examples {
    let tokens = |message: String| {
        Arc::new(
            features::Settings::default()
                .read(message.as_bytes(), &Envelope::default())
                .tokens(key()),
        )
    };
    (0..)
        .zip(mail)
        .map(|(id, (lesson, message))| (Lesson { id, ..lesson }, tokens(message)))
        .collect()
}

fn correction(class: Class) -> Lesson {
    Lesson { id: 0, class, weak: false, owner: None, before: None }
}

fn train(lessons: &Examples) -> Candidate {
    let settings = Settings { cost: 1.0.try_into().ok(), ..Settings::default() };
    Candidate::train(lessons, key(), &Marks::default(), &settings).unwrap()
}

#[test]
fn more_lessons_than_fit_a_block_give_the_same_filter_in_any_order() {
    let mut mail = Varied::new(1);
    let mut short = |class| (correction(class), format!("\n{}", mail.words(class, 12)));
    let classes = |count: usize| (0..count).map(|at| Class::BOTH[usize::from(at % 7 == 0)]);
    let (mixed, later) =
        (examples(classes(14_000).map(&mut short)), examples(classes(300).map(&mut short)));
    let margins = |lessons: &Examples| {
        let model = train(lessons).learner.model;
        Vec::from_iter(later.tokens.iter().map(|tokens| model.score_tokens(tokens, None).margin))
    };
    let mut sorted: Vec<_> =
        mixed.lessons.iter().copied().zip(mixed.tokens.iter().cloned()).collect();
    sorted.sort_by_key(|(lesson, _)| lesson.class == Class::Ham);
    let shifts =
        margins(&mixed).into_iter().zip(margins(&sorted.into_iter().collect())).map(|(a, b)| a - b);
    let mean_shift = shifts.sum::<f32>() / later.lessons.len() as f32;
    assert!(mean_shift.abs() < 0.05, "{mean_shift}");
}

#[test]
fn teaching_one_folder_after_another_message_by_message_stops_no_retrain() {
    let mut mail = Varied::new(2);
    let by_class = Class::BOTH.into_iter().flat_map(|class| [class; 200]);
    let mut lessons =
        examples(by_class.map(|class| (correction(class), format!("\n{}", mail.words(class, 6)))));
    // After a run of one class the live model calls everything that class, and so is always right.
    for lesson in &mut lessons.lessons {
        lesson.before = Some(Score::of(0.0, [-1.0, 1.0][lesson.class as usize]));
    }
    assert!(!train(&lessons).comparison.candidate_is_worse());
}

#[test]
fn a_user_who_only_corrects_mistakes_counts_in_full() {
    let (mut mail, owner) =
        (Varied::new(3), |name: usize| Some(Owner::new(key(), &name.to_string())));
    let mut all: Vec<_> = (0..400)
        .map(|at| (Class::BOTH[at % 2], at / 2 % 2))
        .map(|(class, user)| {
            (Lesson { weak: true, owner: owner(user), ..correction(class) }, mail.message(class))
        })
        .collect();
    // Five rescues of mail that looks just like spam, and many of mail that could be either.
    for at in 0..45 {
        let unsure = mail.words(Class::Ham, if at < 5 { 0 } else { 50 });
        let message = mail.message(Class::Spam).replacen("\n\n", &format!("\n\n{unsure}\n"), 1);
        all.push((Lesson { owner: owner(2), ..correction(Class::Ham) }, message));
    }
    for count in [5, 45] {
        let lessons = examples(all.iter().take(400 + count).cloned());
        assert_eq!(train(&lessons).learner.model.summary.lessons, [200 + count as u32, 200]);
    }
}

#[test]
fn spam_that_was_left_in_the_inbox_teaches_less_than_a_rescue_of_it() {
    let margin_of_odd_one = |weak| {
        let mut mail = Varied::new(4);
        let classes = (0..400).map(|at| Class::BOTH[at % 2]);
        let mut all = Vec::from_iter(classes.map(|class| (correction(class), mail.message(class))));
        let plain_spam = format!("\n{}", mail.words(Class::Spam, 600));
        all.push((Lesson { weak, ..correction(Class::Ham) }, plain_spam));
        let lessons = examples(all.into_iter());
        // At this cost, no lesson is held back by being weak.
        let settings = Settings { cost: 10.0.try_into().ok(), ..Settings::default() };
        let trained = Candidate::train(&lessons, key(), &Marks::default(), &settings).unwrap();
        trained.learner.model.assess(&lessons.tokens[400], None).learned_margin
    };
    let [left, rescued] = [true, false].map(margin_of_odd_one);
    assert!(rescued < -0.8 && left > -0.3, "{rescued} {left}");
}
