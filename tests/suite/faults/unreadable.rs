//! A lesson whose parsed message is damaged.

use super::change_store;
use crate::support::{Kind, Site, invent};

const PROBLEM: &str = "damaged lessons in the store are left out of training: 1";

/// A site whose newest lesson is damaged, and that lesson's message.
fn damaged() -> (Site, String) {
    let (site, spam) = (Site::trained(), invent(Kind::Offer));
    site.learn(&spam, &["--spam"]);
    let sql = "UPDATE readings SET parsed_message = substr(parsed_message, 1, 40) \
               WHERE lesson = (SELECT MAX(lesson) FROM readings)";
    change_store(&site, sql);
    (site, spam)
}

#[test]
fn an_unreadable_lesson_is_reported_once_left_out_and_mended_by_teaching_it() {
    let (site, spam) = damaged();
    let daemon = site.start(&[]);
    site.run(&["train"]);
    site.run(&["train"]);
    daemon.wait_for_trouble("lessons", PROBLEM);
    assert_eq!(daemon.log().matches(PROBLEM).count(), 1);
    assert!(
        daemon.has_logged(&["retrained", "ham=60 spam=60"]) && !daemon.has_logged(&["spam=61"])
    );
    assert!(site.run(&["status"]).contains(PROBLEM));
    assert_eq!(site.lessons(), [60, 60, 120]);
    assert!(site.run(&["search", "--rebuild"]).contains("120"));

    site.learn(&spam, &["--spam"]);
    assert_eq!(site.lessons(), [60, 61, 121]);
    daemon.wait_for_health();
}

#[test]
fn doctor_finds_an_unreadable_lesson_and_forgetting_it_ends_the_problem() {
    let (site, spam) = damaged();
    assert!(site.diagnosis().contains(PROBLEM));
    assert!(site.run(&["status"]).contains(PROBLEM));
    site.learn(&spam, &["--forget"]);
    assert!(!site.run(&["status"]).contains("damaged"));
}
