//! The store's own behaviour. Each case runs on SQLite and on PostgreSQL.

use std::collections::HashSet;

use mailweir::internals::features::{self, Envelope};
use mailweir::internals::lessons::{
    DAY, Flags, Label, Opinion, Origin, Record, Role, Sighting, Source,
};
use mailweir::internals::model::{Class, Comparison, Score};
use mailweir::internals::store::*;

use crate::support::{Kind, Postgres, Site, invent};

pub async fn open(database: Database) -> Store {
    let store = Store::new(database).unwrap();
    store.reach().await.unwrap();
    store
}

fn server(postgres: &Postgres) -> Database {
    Database::Server(postgres.url().try_into().unwrap(), None)
}

macro_rules! on_both {
    ($($case:ident),* $(,)?) => {
        mod sqlite {
            $(#[tokio::test]
            async fn $case() {
                let site = super::Site::new();
                super::$case(super::open(super::Database::File(site.write("store", "").into())).await).await;
            })*
        }
        mod postgres {
            $(#[tokio::test]
            #[ignore = "needs PostgreSQL"]
            async fn $case() {
                let postgres = super::Postgres::new();
                super::$case(super::open(super::server(&postgres)).await).await;
            })*
        }
    };
}

on_both!(
    lessons_come_back_whole_and_in_the_order_of_their_changes,
    a_lesson_that_changed_meanwhile_is_not_overwritten,
    the_oldest_weak_lessons_go_first,
    a_model_from_a_past_generation_is_turned_down,
    messages_are_found_by_digest_fingerprint_and_time,
    correspondents_keep_their_first_letter,
    an_erasure_leaves_other_mailboxes_alone,
    a_backup_holds_everything,
);

fn lesson(mailbox: &str, label: Label, arrived: i64) -> (StoredLesson, PackedMessage) {
    let parsed =
        features::Settings::default().read(invent(Kind::Letter).as_bytes(), &Envelope::default());
    let (mailbox, digest) = (MailboxName::new(mailbox), parsed.message.digest());
    let lesson = StoredLesson {
        id: 0,
        mailbox,
        digest,
        revision: 0,
        label: Some(label),
        arrived,
        taught: 7,
        before: None,
        fingerprint: arrived,
        is_report: false,
    };
    (lesson, PackedMessage::new(&parsed).unwrap())
}

async fn teach(store: &Store, lessons: &mut [(StoredLesson, PackedMessage)]) {
    assert!(store.put_lessons(lessons, store.get(Counter::Revision).await.unwrap()).await.unwrap());
}

fn ham() -> Label {
    Label::correction(Class::Ham)
}

async fn lessons_come_back_whole_and_in_the_order_of_their_changes(store: Store) {
    let mut lessons: Vec<_> = (0..300).map(|arrived| lesson("añа'; --", ham(), arrived)).collect();
    lessons[1].0.before = Some(Score::of(1.0 / 3.0, -0.25));
    teach(&store, &mut lessons).await;
    lessons[0].0.label = None;
    teach(&store, &mut lessons[..1]).await;
    lessons.rotate_left(1);
    let stored = store.lessons_after(0).await.unwrap();
    assert_eq!(
        format!("{stored:?}"),
        format!("{:?}", lessons.iter().map(|(lesson, _)| lesson).collect::<Vec<_>>())
    );
    let ids: Vec<_> = stored.iter().map(|lesson| lesson.id).collect();
    let parsed_messages = store.parsed_messages(&ids).await.unwrap();
    assert!(
        stored.iter().all(|lesson| parsed_messages[&lesson.id].unpack().unwrap().message.digest()
            == lesson.digest)
    );
    assert_eq!(store.count_lessons().await.unwrap(), [[0, 299], [0, 0]]);
    assert_eq!(store.lessons_on(Some("añа'; --"), &[stored[5].digest]).await.unwrap().len(), 1);
}

async fn a_lesson_that_changed_meanwhile_is_not_overwritten(store: Store) {
    let (first, other) = (lesson("ana", ham(), 1), lesson("ana", ham(), 2));
    teach(&store, &mut [first.clone()]).await;
    assert!(!store.put_lessons(&mut [first], 0).await.unwrap());
    assert!(store.put_lessons(&mut [other], 0).await.unwrap());
    assert_eq!(store.get(Counter::Revision).await.unwrap(), 2);
}

async fn the_oldest_weak_lessons_go_first(store: Store) {
    let source = Source::ALL.into_iter().find(|source| *source != Source::Correction).unwrap();
    let weak = Label { class: Class::Ham, source };
    let spam = Label::correction(Class::Spam);
    teach(
        &store,
        &mut [(ham(), 1), (weak, 2), (weak, 3), (spam, 4)].map(|(label, at)| lesson("", label, at)),
    )
    .await;
    let settings = Settings { lessons_per_class: 2.try_into().unwrap(), ..Settings::default() };
    store.prune_lessons(&settings, 0).await.unwrap();
    let left: Vec<_> =
        store.lessons_after(0).await.unwrap().iter().map(|lesson| lesson.arrived).collect();
    assert_eq!(
        (left, store.parsed_messages(&[1, 2, 3, 4]).await.unwrap().len()),
        (vec![1, 3, 4], 3)
    );
}

async fn put_model(store: &Store, generation: i64) -> bool {
    let (version, comparison) = (store.next_version().await.unwrap(), Comparison::default());
    let entry = ModelEntry {
        version,
        trained_at: 1,
        lessons: [1, 1],
        components: 1,
        cost: 1.0,
        comparison,
    };
    store.put_model(&entry, &vec![version as u8; 3 << 20], generation).await.unwrap()
}

async fn a_model_from_a_past_generation_is_turned_down(store: Store) {
    for generation in 0..7 {
        assert!(put_model(&store, generation).await);
    }
    assert!(store.hold_model(1).await.is_err());
    store.hold_model(4).await.unwrap();
    assert!(!put_model(&store, 7).await);
    let versions: Vec<_> =
        store.models().await.unwrap().iter().map(|entry| entry.version).collect();
    let counters = store.counters().await.unwrap();
    assert_eq!(
        (versions, counters[Counter::Live], counters[Counter::Held]),
        (vec![7, 6, 5, 4, 3], 4, 1)
    );
    assert!(store.model(4).await.unwrap() == Some(vec![4; 3 << 20]));
}

async fn add_mailbox(store: &Store, name: &str) -> MailboxId {
    let (name, location) = (name.to_owned(), Location::Maildir(format!("/mail/{name}")));
    store
        .mailbox_list()
        .add_mailboxes(&[NewMailbox { name: name.clone(), location, since: i64::MAX }])
        .await
        .unwrap();
    store
        .mailbox_list()
        .mailboxes()
        .await
        .unwrap()
        .into_iter()
        .find(|mailbox| mailbox.name == name)
        .unwrap()
        .id
}

/// A mailbox with one message, which we have moved.
async fn fill_mailbox(store: &Store, name: &str) -> (MailboxId, Changes) {
    let id = add_mailbox(store, name).await;
    store.records(id).seize().await.unwrap();
    let found =
        [FoundFolder { name: String::new(), role: Role::Inbox, identity: -1, stamp: Some(5) }];
    let folder = store.records(id).put_folders(&found, &[], &[]).await.unwrap();
    assert_eq!(store.records(id).folders().await.unwrap(), folder);
    let (digest, flags) = (lesson(name, ham(), 0).0.digest, Flags::default());
    let sighting = Sighting {
        role: Role::Inbox,
        flags,
        origin: Origin::Delivered,
        arrived: 100,
        stamp: None,
        delivery: Default::default(),
        relation: Default::default(),
    };
    let copies = vec![MessageCopy {
        folder: folder[0].id,
        name: "1.host".into(),
        detail: "new".into(),
        flags,
    }];
    let known = Known {
        fingerprint: -5,
        record: Record::first_seen(&sighting, Opinion::default(), 100).0,
        copies,
    };
    let moves = vec![Move { digest, at: 100, message_id: "<a\0b>".into() }];
    let changes = Changes { messages: vec![(digest, known)], moves, ..Changes::default() };
    store.records(id).put_changes(&changes, 100).await.unwrap();
    (id, changes)
}

async fn messages_are_found_by_digest_fingerprint_and_time(store: Store) {
    let (id, mut changes) = fill_mailbox(&store, "ana").await;
    let (digest, known) = changes.messages[0].clone();
    let folder = known.copies[0].folder;
    assert_eq!(store.records(id).messages(&[digest]).await.unwrap()[&digest], known);
    assert_eq!(store.records(id).messages_by_fingerprint(&[-5, 6]).await.unwrap(), [digest]);
    assert_eq!(store.records(id).messages_unfiled(0, 10).await.unwrap(), [digest]);
    assert_eq!(store.records(id).messages_due(100, 10).await.unwrap(), []);
    assert_eq!(store.records(id).messages_due(30 * DAY, 10).await.unwrap(), [digest]);
    assert_eq!(store.mailbox_list().mailboxes_due(30 * DAY).await.unwrap(), [id].into());
    assert_eq!(
        store.records(id).copies(folder, Some(&["1.host"])).await.unwrap()["1.host"],
        ("new".into(), digest)
    );
    assert_eq!(store.mailbox_list().moves(100).await.unwrap()[0].1.message_id, "<a\u{fffd}b>");

    changes.messages[0].1.copies.clear();
    changes.left.push((folder, "1.host".into()));
    store.records(id).put_changes(&changes, 200).await.unwrap();
    assert!(store.records(id).copies(folder, None).await.unwrap().is_empty());
    store.expire(30 * DAY).await.unwrap();
    assert_eq!(store.records(id).messages(&[digest]).await.unwrap().len(), 1);
    store.expire(40 * DAY).await.unwrap();
    assert!(
        store.records(id).messages(&[digest]).await.unwrap().is_empty()
            && store.mailbox_list().moves(0).await.unwrap().is_empty()
    );
}

async fn correspondents_keep_their_first_letter(store: Store) {
    store.put_correspondents(&[("ana".into(), 1, 50), ("ana".into(), 2, 50)]).await.unwrap();
    store.put_correspondents(&[("ana".into(), 1, 40), ("ana".into(), 2, 60)]).await.unwrap();
    assert_eq!(store.correspondents(1).await.unwrap(), [(1, 40)]);
    assert_eq!(
        HashSet::from_iter(store.correspondents(0).await.unwrap()),
        HashSet::from([(1, 40), (2, 50)])
    );
    store.put_tagged(&[3, 4], 1).await.unwrap();
    store.prune_tagged().await.unwrap();
    assert_eq!(store.tagged_among(&[4, 5]).await.unwrap(), [4]);
}

async fn fill(store: &Store) {
    for name in ["ana", "ben"] {
        fill_mailbox(store, name).await;
        teach(store, &mut [lesson(name, ham(), 1)]).await;
        store.put_correspondents(&[(name.into(), name.as_bytes()[0].into(), 1)]).await.unwrap();
    }
    assert!(put_model(store, 0).await);
}

async fn an_erasure_leaves_other_mailboxes_alone(store: Store) {
    fill(&store).await;
    assert_eq!(
        (store.erase("ana", 9, 1).await.unwrap(), store.erase("cy", 8, 1).await.unwrap()),
        (Some(1), None)
    );
    assert!(store.was_erased(9).await.unwrap() && !store.was_erased(8).await.unwrap());
    assert_eq!(store.lessons_after(0).await.unwrap()[0].mailbox.as_deref(), Some("ben"));
    assert_eq!(store.correspondents(0).await.unwrap(), [(b'b'.into(), 1)]);
    assert_eq!(
        (
            store.mailbox_list().moves(0).await.unwrap().len(),
            store.mailbox_list().mailboxes().await.unwrap().len()
        ),
        (1, 1)
    );
    assert!(store.models().await.unwrap().is_empty() && !put_model(&store, 1).await);
    assert!(store.size().await.unwrap() > 0 && store.verify().await.is_ok());
}

async fn contents(store: &Store) -> String {
    let (lessons, mailboxes) =
        (store.lessons_after(0).await.unwrap(), store.mailbox_list().mailboxes().await.unwrap());
    let (mailbox, moves) = (mailboxes[0].id, store.mailbox_list().moves(0).await.unwrap());
    let known = store
        .records(mailbox)
        .messages(&[moves.iter().find(|made| made.0 == mailbox).unwrap().1.digest])
        .await
        .unwrap();
    let parsed_messages = store.parsed_messages(&[lessons[0].id]).await.unwrap();
    let model = blake3::hash(&store.model(1).await.unwrap().unwrap());
    let seed = store.reach().await.unwrap();
    format!(
        "{seed} {lessons:?} {parsed_messages:?} {mailboxes:?} {known:?} {model} {:?}",
        store.correspondents(0).await.unwrap()
    )
}

async fn a_backup_holds_everything(store: Store) {
    fill(&store).await;
    let (site, before) = (Site::new(), contents(&store).await);
    let file = std::path::PathBuf::from(site.write("backup", ""));
    store.database().back_up(&file, drop).await.unwrap();
    assert_eq!(contents(&open(Database::File(file.clone())).await).await, before);
    if store.is_shared() {
        store.erase("ana", 9, 1).await.unwrap();
        store.database().load(&file, drop).await.unwrap();
        assert_eq!(contents(&store).await, before);
        assert!(!store.was_erased(9).await.unwrap());
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn only_the_holder_of_a_lease_can_write_to_its_mailbox() {
    let postgres = Postgres::new();
    let (one, other) = tokio::join!(open(server(&postgres)), open(server(&postgres)));
    assert_eq!((one.renew().await.unwrap(), other.renew().await.unwrap()), (true, false));
    let (id, changes) = fill_mailbox(&one, "ana").await;
    let (none, ana) = (HashSet::new(), HashSet::from([id]));
    assert_eq!(other.mailbox_list().hold(&none, &ana).await.unwrap(), none);
    assert!(other.records(id).put_changes(&changes, 1).await.is_err());
    other.records(id).seize().await.unwrap();
    assert!(one.records(id).put_changes(&changes, 1).await.is_err());
    other.close().await;
    assert_eq!(one.mailbox_list().hold(&ana, &none).await.unwrap(), none);
    assert_eq!(one.mailbox_list().hold(&none, &ana).await.unwrap(), ana);
}
