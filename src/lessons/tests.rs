use std::num::NonZeroI64;

use super::*;
use crate::model::Class::{self, Ham, Spam};

const NOW: Time = 1_000 * DAY;
const READ: Flags = Flags { seen: true, answered: false, deleted: false, keyword: None };

fn sight(role: Role) -> Sighting {
    Sighting {
        role,
        flags: Flags::default(),
        origin: Origin::Delivered,
        arrived: NOW,
        stamp: NonZeroI64::new(7),
        delivery: None,
        relation: Relation::default(),
    }
}

fn label(class: Class, source: Source) -> Label {
    Label { class, source }
}

fn delivered(spam: bool) -> (Record, Option<Action>) {
    Record::first_seen(&sight(Role::Inbox), Opinion { spam, ..Opinion::default() }, NOW)
}

fn filed() -> Record {
    let mut record = delivered(true).0;
    record.begin_move(Side::Junk, NOW);
    record.finish_move();
    record
}

#[test]
fn only_unread_new_mail_in_the_inbox_is_filed() {
    let spam = Opinion { spam: true, ..Opinion::default() };
    assert_eq!(delivered(true).1, Some(Action::File));
    for sighting in [
        Sighting { origin: Origin::FirstScan { chosen: false }, ..sight(Role::Inbox) },
        Sighting { origin: Origin::Placed, ..sight(Role::Inbox) },
        Sighting { flags: READ, ..sight(Role::Inbox) },
        sight(Role::Kept),
    ] {
        assert_eq!(Record::first_seen(&sighting, spam, NOW).1, None, "{sighting:?}");
    }
}

#[test]
fn our_own_move_teaches_nothing_even_after_a_crash() {
    let mut record = delivered(true).0;
    record.begin_move(Side::Junk, NOW);
    assert_eq!(record.seen_again(&sight(Role::Junk), true, &[], NOW), Reappearance::Nothing);
}

#[test]
fn a_move_that_a_crash_cut_off_is_tried_again() {
    let mut record = delivered(true).0;
    record.begin_move(Side::Junk, NOW);
    let due = record.due.unwrap();
    assert_eq!(
        record.come_due(Some((Role::Inbox, Flags::default())), true, 0, due),
        Some(Action::File)
    );
}

#[test]
fn a_rescue_is_a_correction_and_is_never_filed_again() {
    let mut record = filed();
    let meaning = record.seen_again(&sight(Role::Inbox), true, &[Side::Junk], NOW + MINUTE);
    assert_eq!(meaning, Reappearance::Filed(Some(label(Ham, Source::Correction))));
    assert!(!record.wants_rescoring(Flags::default(), NOW));
}

#[test]
fn another_kept_copy_that_appears_or_moves_is_no_rescue() {
    let archived = sight(Role::Kept);
    assert_eq!(filed().seen_again(&archived, true, &[Side::Junk], NOW), Reappearance::Unclear);
    assert_eq!(
        filed().seen_again(&archived, true, &[Side::Junk, Side::Kept], NOW + DAY),
        Reappearance::Unclear
    );
    let mut record = filed();
    record.left(Role::Junk, NOW + DAY - 9);
    record.left(Role::Kept, NOW + DAY);
    assert_eq!(record.seen_again(&archived, true, &[], NOW + DAY), Reappearance::Filed(None));
}

#[test]
fn imported_junk_teaches_nothing_by_itself() {
    let imported =
        Sighting { origin: Origin::Placed, arrived: NOW - 400 * DAY, ..sight(Role::Junk) };
    assert_eq!(Record::first_seen(&imported, Opinion::default(), NOW).1, None);
}

#[test]
fn moving_old_mail_is_tidying() {
    let meaning = delivered(false).0.seen_again(&sight(Role::Junk), true, &[], NOW + 31 * DAY);
    assert_eq!(meaning, Reappearance::Filed(Some(label(Spam, Source::Tidying))));
}

#[test]
fn trash_teaches_nothing_on_the_way_in_or_out() {
    for back_to in [Role::Inbox, Role::Junk] {
        let mut record = filed();
        record.left(Role::Junk, NOW);
        assert_eq!(record.seen_again(&sight(Role::Trash), true, &[], NOW), Reappearance::Nothing);
        assert_eq!(record.seen_again(&sight(back_to), true, &[], NOW), Reappearance::Filed(None));
    }
}

#[test]
fn the_same_bytes_delivered_again_are_no_rescue() {
    let (mut record, second) =
        (filed(), Sighting { stamp: NonZeroI64::new(8), ..sight(Role::Inbox) });
    assert_eq!(record.seen_again(&second, true, &[Side::Junk], NOW), Reappearance::Unclear);
    record.left(Role::Junk, NOW);
    let after_emptying = |delay| {
        let sighting = Sighting { arrived: NOW + delay, ..second };
        record.clone().seen_again(&sighting, true, &[], NOW + delay)
    };
    // So soon it may be a rescue, and so it is neither filed nor learned.
    assert_eq!(after_emptying(MINUTE), Reappearance::Filed(None));
    assert_eq!(after_emptying(11 * MINUTE), Reappearance::Redelivered);
    assert_eq!(
        record.seen_again(&second, true, &[], NOW + 1),
        Reappearance::Filed(Some(label(Ham, Source::Correction)))
    );
}

fn new_file(role: Role, relation: Relation) -> Sighting {
    Sighting { stamp: NonZeroI64::new(8), arrived: NOW + MINUTE, relation, ..sight(role) }
}

#[test]
fn an_unread_rescue_by_a_sync_tool_is_no_second_delivery() {
    let (mut record, synced) = (filed(), new_file(Role::Inbox, Relation::Synced));
    assert!(!record.accept_redelivery(&synced, &[Side::Junk], NOW + MINUTE));
    record.left(Role::Junk, NOW);
    assert_eq!(
        record.seen_again(&synced, true, &[], NOW + MINUTE),
        Reappearance::Filed(Some(label(Ham, Source::Correction)))
    );
}

#[test]
fn a_move_teaches_when_its_original_leaves_late_but_not_too_late() {
    for (to, relation, delay, class) in [
        (Role::Junk, Relation::OtherFile, 60 * MINUTE, Some(Spam)),
        (Role::Junk, Relation::OtherFile, 2 * DAY, None),
        (Role::Junk, Relation::Unknown { has_been_here: true }, 5 * MINUTE, Some(Spam)),
        (Role::Inbox, Relation::Synced, 60 * MINUTE, Some(Ham)),
        (Role::Kept, Relation::OtherFile, 5 * MINUTE, Some(Ham)),
        (Role::Kept, Relation::OtherFile, 60 * MINUTE, None),
    ] {
        let (mut record, from) = if to == Role::Junk {
            (delivered(false).0, Role::Inbox)
        } else {
            (filed(), Role::Junk)
        };
        let (copy, sides) = (new_file(to, relation), [from, to].map(|role| role.side().unwrap()));
        assert_eq!(record.seen_again(&copy, true, &sides[..1], NOW), Reappearance::Unclear);
        record.note_unclear(&copy, &sides[..1], NOW);
        let now = NOW + delay;
        record.left(from, now);
        assert_eq!(record.slow_move_to(&sides, now), None, "another copy is still there");
        let mut restored = record.clone();
        restored.paths.note_restored(now);
        assert_eq!(restored.slow_move_to(&sides[1..], now), None);
        let moved = record.slow_move_to(&sides[1..], now);
        let lesson = moved.and_then(|_| record.finish_slow_move(READ, now));
        assert_eq!(lesson, class.map(Label::correction), "{to:?} {relation:?} {delay}");
    }
}

#[test]
fn a_keyword_that_a_copy_came_with_teaches_nothing_when_it_is_read() {
    let marked = Flags { keyword: Some(Spam), ..Flags::default() };
    let read = Flags { seen: true, ..marked };
    assert_eq!(delivered(false).0.reflagged(Role::Inbox, marked, read, NOW), None);
}

#[test]
fn mail_found_in_junk_is_weak_spam_unless_a_filter_put_it_there() {
    let found = |opinion| Record::first_seen(&sight(Role::Junk), opinion, NOW).1;
    assert_eq!(found(Opinion::default()), Some(Action::Teach(label(Spam, Source::Folder))));
    assert_eq!(found(Opinion { tagged: true, ..Opinion::default() }), None);
    assert_eq!(found(Opinion { misfiled: true, ..Opinion::default() }), None);
}

#[test]
fn kept_mail_ripens_into_ham_only_under_the_line_and_with_a_live_owner() {
    let (mut record, copy) = (delivered(false).0, Some((Role::Inbox, READ)));
    assert_eq!(record.due, Some(NOW + 14 * DAY));
    record.reflagged(Role::Inbox, Flags::default(), READ, NOW + 5);
    assert_eq!(record.due, Some(NOW + 5 + DAY));
    assert_eq!(
        record.clone().come_due(copy, false, NOW + 9, NOW + DAY),
        Some(Action::Teach(label(Ham, Source::Folder)))
    );
    while let Some(due) = record.due {
        assert_eq!(record.come_due(copy, false, NOW - 1, due), None);
    }
    assert_eq!(delivered(true).0.come_due(copy, false, NOW + 9, NOW + DAY), None);
}

#[test]
fn keywords_are_weak_and_do_not_echo_our_verdict() {
    let marked = |class| Flags { keyword: Some(class), ..Flags::default() };
    let mark = |mut record: Record, role, class| {
        record.reflagged(role, Flags::default(), marked(class), NOW)
    };
    assert_eq!(mark(delivered(false).0, Role::Inbox, Spam), Some(label(Spam, Source::Keyword)));
    assert_eq!(mark(filed(), Role::Junk, Ham), Some(label(Ham, Source::Keyword)));
    assert_eq!(mark(filed(), Role::Junk, Spam), None);
    assert_eq!(mark(filed(), Role::Trash, Ham), None);
}

#[test]
fn the_latest_deliberate_label_stands_and_repeats_change_nothing() {
    let corrected = label(Spam, Source::Correction);
    assert!(label(Ham, Source::Tidying).replaces(corrected, DAY));
    assert!(corrected.replaces(label(Spam, Source::Folder), DAY));
    for weaker in [
        corrected,
        label(Spam, Source::Tidying),
        label(Ham, Source::Keyword),
        label(Ham, Source::Folder),
    ] {
        assert!(!weaker.replaces(corrected, DAY), "{weaker:?}");
    }
}

#[test]
fn a_burst_of_moves_is_tidying_from_its_first_move() {
    let (mut bursts, mut weak) = (Bursts::default(), Vec::new());
    for message in 0..30 {
        let mut given = label(Spam, Source::Correction);
        weak.extend(bursts.note(&message, &mut given, NOW).into_iter().map(|(message, _)| message));
        weak.extend(given.is_weak().then_some(message));
    }
    assert_eq!(weak, (0..30).collect::<Vec<_>>());
    let mut later = label(Spam, Source::Correction);
    bursts.note(&99, &mut later, NOW + 2 * MINUTE);
    assert!(!later.is_weak());
}

#[test]
fn a_first_scan_takes_ham_from_the_period_that_junk_covers() {
    let ham = (0..3650).flat_map(|day| [(Some(Ham), NOW - day * DAY); 10]);
    let candidates: Vec<_> = ham.chain((0..30).map(|day| (Some(Spam), NOW - day * DAY))).collect();
    let chosen = choose_first_lessons(&candidates, 3000);
    let taken = |class| {
        candidates.iter().zip(&chosen).filter(move |(c, taken)| **taken && c.0 == Some(class))
    };
    assert_eq!((taken(Spam).count(), taken(Ham).count()), (30, 600));
    assert!(taken(Ham).all(|(candidate, _)| candidate.1 > NOW - 60 * DAY));
}

#[test]
fn folders_are_known_in_many_languages_and_by_their_parents() {
    let names = FolderNames { junk: vec!["Quarantine".into()], ..FolderNames::default() };
    for (path, role) in [
        ("INBOX", Role::Inbox),
        ("INBOX/Spam", Role::Junk),
        ("[Gmail]/Spam", Role::Junk),
        ("[Google Mail]/Alle Nachrichten", Role::Trash),
        ("[Gmail]/Markiert", Role::Trash),
        ("Tous les messages", Role::Trash),
        ("[list]", Role::Kept),
        ("Indésirables/2026", Role::Junk),
        ("quarantine", Role::Junk),
        ("КОРЗИНА/Junk", Role::Trash),
        ("Projects/Spam", Role::Trash),
        ("Archive/Sent", Role::Sent),
        ("INBOX/Spam filters", Role::Kept),
    ] {
        assert_eq!(names.role(&path.split('/').collect::<Vec<_>>()), role, "{path}");
    }
}

fn taught(
    record: &Record,
    copies: &[(&'static str, Role, Flags)],
) -> Option<Destination<&'static str>> {
    destination(record, copies.iter().map(|&(name, role, flags)| (name, name, role, flags)))
}

#[test]
fn a_sorted_message_teaches_no_folder_even_after_a_crash_and_still_ripens_into_ham() {
    let in_work = [(".Work", Role::Kept, READ)];
    for crashes in [false, true] {
        let mut record = delivered(false).0;
        record.begin_sorting();
        match crashes {
            true => {
                assert_eq!(
                    record.seen_again(&sight(Role::Kept), true, &[], NOW),
                    Reappearance::Nothing
                )
            }
            false => record.finish_move(),
        }
        assert_eq!(
            (taught(&record, &in_work), record.where_we_filed_it()),
            (None, Some(Role::Kept))
        );
        assert!(record.due.is_some() && !record.wants_sorting(Flags::default(), NOW));
        record.seen_again(&sight(Role::Kept), true, &[], NOW + 9);
        assert_eq!(
            (taught(&record, &in_work), record.where_we_filed_it()),
            (Some(Destination::Folder(".Work")), None)
        );
    }
}

#[test]
fn mail_stays_once_it_was_read_and_left_and_mail_in_two_folders_teaches_neither() {
    let (mut record, inbox) = (delivered(false).0, ("", Role::Inbox, READ));
    assert_eq!(taught(&record, &[inbox]), None);
    record.come_due(Some((Role::Inbox, READ)), false, NOW + DAY, NOW + DAY);
    assert_eq!(taught(&record, &[inbox]), Some(Destination::Stays));
    assert_eq!(
        taught(&record, &[("INBOX.Archives.2020", Role::Kept, READ)]),
        Some(Destination::Stays)
    );
    assert_eq!(
        taught(&record, &[inbox, (".A", Role::Kept, READ)]),
        Some(Destination::Folder(".A"))
    );
    assert_eq!(taught(&record, &[(".A", Role::Kept, READ), (".B", Role::Kept, READ)]), None);
}

#[test]
fn a_large_folder_does_not_crowd_out_an_old_small_one() {
    let filings = (0..2 * MAX_FILINGS).map(|number| (number, number < 10)).collect();
    let chosen = choose_filings(filings, |&(_, folder)| folder);
    assert_eq!((chosen.len(), chosen[9].0, chosen[10].0), (MAX_FILINGS, 9, MAX_FILINGS + 10));
}
