//! `erase` and the copies of the store that lie in the state folder.

use std::fs;

use crate::support::{Kind, Postgres, Site, invent, text, wait_for};

const NAME: &str = "zebediah";

fn site_with_two_mailboxes() -> Site {
    let site = Site::trained();
    for name in [NAME, "bo"] {
        site.learn(&invent(Kind::Letter), &["--ham", "--mailbox", name]);
    }
    site
}

/// The files in the state folder that hold the mailbox's name.
fn traces(site: &Site) -> Vec<String> {
    let files = glob::glob(&text(&site.path("state/**/*"))).unwrap().flatten();
    let has_name = |bytes: Vec<u8>| memchr::memmem::find(&bytes, NAME.as_bytes()).is_some();
    files.filter(|path| fs::read(path).is_ok_and(has_name)).map(|path| text(&path)).collect()
}

#[test]
fn erase_reaches_every_copy_in_the_state_folder_and_keeps_the_other_mailboxes() {
    let site = site_with_two_mailboxes();
    site.run(&["backup", "state/nightly"]);
    for name in ["store.sqlite.old", "store.sqlite.new", ".mailweir-x/draft"] {
        site.write(&format!("state/{name}"), fs::read(site.path("state/nightly")).unwrap());
    }
    assert!(traces(&site).len() >= 5);
    site.run(&["erase", NAME]);
    assert_eq!(traces(&site), [""; 0]);
    for copy in ["state/nightly", "state/store.sqlite.old"] {
        site.run(&["restore", "--replace", copy]);
        assert_eq!(site.lessons(), [61, 60, 121]);
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn erase_on_another_node_reaches_the_store_that_a_move_to_postgresql_left() {
    let postgres = Postgres::new();
    let site = postgres.join(site_with_two_mailboxes());
    let _daemon = site.start(&[]);
    assert!(traces(&site).iter().any(|path| path.ends_with("store.sqlite.old")));
    postgres.join(Site::new()).run(&["erase", NAME]);
    wait_for("the erasure", || traces(&site).is_empty().then_some(()));
}
