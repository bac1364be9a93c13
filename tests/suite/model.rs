//! The model, through the library.

use mailweir::internals::evaluate::{Filter, Sample, key};
use mailweir::internals::features::{self, Envelope, ParsedMessage};
use mailweir::internals::lessons::Label;
use mailweir::internals::model::{
    Candidate, Class, Examples, Lesson, Marks, Model, OnlineModel, Owner, Score, Settings,
};

use crate::support::{Kind, invent};

fn read(message: &str) -> ParsedMessage {
    features::Settings::default().read(message.as_bytes(), &Envelope::default())
}

fn sample(kind: Kind, class: Class) -> Sample {
    Sample::new(String::new(), &read(&invent(kind)), class)
}

fn usual(number: usize) -> Sample {
    if number.is_multiple_of(2) {
        sample(Kind::Offer, Class::Spam)
    } else {
        sample(Kind::Letter, Class::Ham)
    }
}

fn owner(number: usize) -> Option<Owner> {
    Some(Owner::new(key(), &format!("user{number}")))
}

fn lesson(id: usize, class: Class) -> Lesson {
    Lesson { id: id as i64, class, weak: false, owner: owner(0), before: None }
}

fn corpus(count: usize) -> Examples {
    (0..count)
        .map(usual)
        .enumerate()
        .map(|(id, sample)| (lesson(id, sample.class), sample.tokens))
        .collect()
}

fn train(corpus: &Examples) -> Candidate {
    Candidate::train(corpus, key(), &Marks::default(), &Settings::default()).unwrap()
}

#[test]
fn withdrawing_every_lesson_leaves_no_weight() {
    let corpus = corpus(100);
    let mut learner = train(&corpus).learner;
    assert!(learner.model.components() > 1);
    (0..)
        .zip(&corpus.tokens)
        .for_each(|(id, tokens)| assert!(learner.withdraw(id, owner(0), tokens)));
    assert!(
        corpus.tokens.iter().all(|tokens| learner
            .model
            .assess(tokens, owner(0))
            .learned_margin
            .abs()
            < 1e-3)
    );
}

#[test]
fn withdrawing_one_side_of_a_contradiction_leaves_other_mail_alone() {
    let mut learner = train(&corpus(400)).learner;
    let disputed: Vec<_> =
        (400..420).map(|id| (id, sample(Kind::Campaign, Class::BOTH[id % 2]))).collect();
    for (id, Sample { class, tokens, .. }) in &disputed {
        learner.teach(&lesson(*id, *class), tokens.clone());
    }
    for (id, sample) in disputed.iter().filter(|(_, sample)| sample.class == Class::Ham) {
        learner.withdraw(*id as i64, owner(0), &sample.tokens);
    }
    for Sample { class, tokens, .. } in (0..100).map(usual) {
        assert_eq!(learner.model.score_tokens(&tokens, owner(1)).class(), class);
    }
}

#[test]
fn a_model_scores_alike_from_memory_from_bytes_and_from_a_mapped_file() {
    let (learner, file) = (train(&corpus(100)).learner, tempfile::NamedTempFile::new().unwrap());
    let bytes = learner.to_bytes().unwrap();
    std::fs::write(&file, &bytes).unwrap();
    let (read, mapped) = (
        OnlineModel::from_bytes(&bytes, Settings::default()).unwrap().model,
        Model::map(file.as_file()).unwrap(),
    );
    for tokens in corpus(10).tokens {
        let expected = learner.model.score_tokens(&tokens, owner(0));
        assert_eq!(
            [&read, &mapped].map(|model| model.score_tokens(&tokens, owner(0))),
            [expected; 2]
        );
    }
    let mut newer = bytes;
    newer[8] += 1;
    assert!(
        OnlineModel::from_bytes(&newer, Settings::default())
            .err()
            .unwrap()
            .to_string()
            .contains("another version")
    );
}

#[test]
fn the_reasons_account_for_most_of_the_gap_between_two_scores() {
    let model = train(&corpus(200)).learner.model;
    let [spam, ham] =
        [Kind::Offer, Kind::Letter].map(|kind| model.explain(&read(&invent(kind)), owner(0)));
    let gap = spam.score.points - ham.score.points;
    assert!(
        gap > 10.0 && (spam.baseline - ham.baseline).abs() < gap / 4.0,
        "{gap} {} {}",
        spam.baseline,
        ham.baseline
    );
}

#[test]
fn a_candidate_is_worse_only_if_it_fails_where_the_live_model_did_not() {
    let mut corpus = corpus(200);
    let right = |class: Class| Some(Score::of(0.0, if class == Class::Spam { 1.0 } else { -1.0 }));
    corpus.lessons.iter_mut().for_each(|lesson| lesson.before = right(lesson.class));
    assert!(!train(&corpus).comparison.candidate_is_worse());
    // The older lessons are turned round, as by a bulk `learn` with the wrong flag.
    corpus.lessons[..160]
        .iter_mut()
        .for_each(|lesson| lesson.class = Class::BOTH[1 - lesson.class as usize]);
    assert!(train(&corpus).comparison.candidate_is_worse());
}

#[test]
fn a_smaller_budget_of_lost_ham_gives_the_same_margin_fewer_points() {
    let spam = sample(Kind::Offer, Class::Spam);
    let [careful, usual, bold] = [0.01, 0.1, 1.0].map(|lost_ham_percent| {
        Filter::new(&Settings { lost_ham_percent, ..Settings::default() }).score(&spam, None)
    });
    assert_eq!(careful.margin, bold.margin);
    assert!(careful.points < usual.points && usual.points < bold.points);
}

#[test]
fn two_mailboxes_that_disagree_on_a_newsletter_each_get_their_way() {
    let mut filter = Filter::new(&Settings::default());
    for number in 0..210 {
        let sample = if number < 204 {
            usual(number / 2)
        } else {
            sample(Kind::Newsletter, Class::BOTH[number % 2])
        };
        filter
            .teach(number, &sample, Some(Label::correction(sample.class)), owner(number % 2))
            .unwrap();
    }
    for _ in 0..2 {
        let next = sample(Kind::Newsletter, Class::Ham);
        assert_eq!([0, 1].map(|number| filter.score(&next, owner(number)).class()), Class::BOTH);
        filter.retrain().unwrap();
    }
}

#[test]
fn mailboxes_that_have_taught_one_class_do_not_outvote_one_that_knows_both() {
    let of = |number: usize| {
        if number < 100 {
            (usual(number), 0)
        } else {
            (usual(usize::from(number < 102)), 1 + number % 3)
        }
    };
    let corpus = (0..250).map(of).enumerate().map(|(id, (sample, mailbox))| {
        (Lesson { owner: owner(mailbox), ..lesson(id, sample.class) }, sample.tokens)
    });
    assert_eq!(train(&corpus.collect()).learner.model.summary.lessons, [52, 198]);
}

#[test]
fn a_mailbox_that_labels_everything_backwards_sways_only_itself() {
    let mut filter = Filter::new(&Settings::default());
    for number in 0..900 {
        // It gives a third of all lessons, and the last ones too.
        let (sample, mailbox) =
            (usual(number), if number / 2 % 3 == 2 { 0 } else { 1 + number / 6 % 9 });
        let class = Class::BOTH[sample.class as usize ^ usize::from(mailbox == 0)];
        filter.teach(number, &sample, Some(Label::correction(class)), owner(mailbox)).unwrap();
    }
    for sample in (0..40).map(usual) {
        assert_eq!(
            [None, owner(1)].map(|owner| filter.score(&sample, owner).class()),
            [sample.class; 2]
        );
        assert_ne!(filter.score(&sample, owner(0)).class(), sample.class);
    }
}
