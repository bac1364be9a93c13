//! The protocol parsers: what they make of a conversation does not depend on how it is cut up.

use mailweir::internals::message::verdict_headers::{is_verdict, names_in, stamp};
use mailweir::internals::server::wire::{milter, smtp, spamd};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::support::mutated;

#[path = "../fuzz/parsers.rs"]
mod parsers;

pub fn frames(frames: &[(u8, &[u8])]) -> Vec<u8> {
    frames
        .iter()
        .flat_map(|(command, data)| {
            [&(data.len() as u32 + 1).to_be_bytes()[..], &[*command], data].concat()
        })
        .collect()
}

fn milter_talk() -> Vec<u8> {
    frames(&[
        (b'O', b"\0\0\0\x06\0\0\x01\xff\0\x1f\xff\xff"),
        (b'C', b"host.example\x006\x01\x02IPv6:2001:db8::1\0"),
        (b'D', b"M{auth_authen}\0ana\0"),
        (b'M', b"<a@b.example>\0SIZE=1\0"),
        (b'R', b"<ana@example.test>\0"),
        (b'L', b"X-Spam-Flag\0 YES\0"),
        (b'B', b"Hello\r\n"),
        (b'E', b""),
        (b'E', b""),
    ])
}

const SPAMD_TALK: &[u8] =
    b"PROCESS SPAMC/1.5\r\nUser: ana\r\nContent-length: 12\r\n\r\nTo: a\n\nHello";
const SMTP_TALK: &[u8] = b"EHLO x\r\nDATA\r\n..one\r\ntwo\n.\nthree\r.\r\n.\r\nQUIT\r\n";

#[test]
fn the_milter_gathers_a_message_and_forgets_its_sender_afterwards() {
    let (events, data) = parsers::milter(&milter_talk(), 1);
    let [milter::Event::Reply(_), .., milter::Event::End(first), milter::Event::End(second)] =
        &events.unwrap()[..]
    else {
        panic!()
    };
    assert_eq!(data, b"X-Spam-Flag: YES\n\nHello\r\n\n");
    assert_eq!((&*first.envelope.user, first.verdict_headers["x-spam-flag"]), ("ana", 1));
    assert_eq!((&*second.envelope.user, second.envelope.address), ("", "2001:db8::1".parse().ok()));
}

#[test]
fn spamd_ends_a_message_at_its_length_and_refuses_a_short_one() {
    let (events, data) = parsers::spamd(&[SPAMD_TALK, b" and more"].concat(), 1);
    assert!(
        matches!(&events.unwrap()[..], [spamd::Event::Head(head), spamd::Event::End] if head.headers["user"] == "ana")
    );
    assert_eq!(data, b"To: a\n\nHello");
    assert!(parsers::spamd(&SPAMD_TALK[..SPAMD_TALK.len() - 1], 1).0.is_err());
}

#[test]
fn only_a_dot_between_two_crlfs_ends_an_smtp_message() {
    let (events, data) = parsers::smtp(SMTP_TALK, 1);
    assert_eq!(data, b".one\r\ntwo\n.\nthree\r.\r\n");
    assert!(
        matches!(&events.unwrap()[2..], [smtp::Event::End, smtp::Event::Command(last)] if last == "QUIT")
    );
}

proptest! {
    #![proptest_config(Config { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_cutting_gives_the_same_events(talk in prop_oneof![mutated(milter_talk(), 4), mutated(SPAMD_TALK.into(), 4), mutated(SMTP_TALK.into(), 4)], step in 1..20usize) {
        prop_assert_eq!(parsers::milter(&talk, step), parsers::milter(&talk, usize::MAX));
        prop_assert_eq!(parsers::spamd(&talk, step), parsers::spamd(&talk, usize::MAX));
        prop_assert_eq!(parsers::smtp(&talk, step), parsers::smtp(&talk, usize::MAX));
    }

    #[test]
    fn stamping_leaves_our_verdict_alone_and_the_body_as_it_was(message in mutated(b"To: a\r\nX-Spam: Yes\r\n more\r\nx-spam-flag : YES\r\n\r\nX-Spam: body".to_vec(), 4)) {
        let is_dropped = |name: &[u8]| str::from_utf8(name).is_ok_and(|name| is_verdict(&name.to_lowercase()));
        let (headers, replaced) = stamp(&message, &[("X-Spam-Status".into(), "No".into())], is_dropped);
        let stamped = [&headers, &message[replaced..]].concat();
        prop_assert_eq!(names_in(&stamped).collect::<Vec<_>>(), ["X-Spam-Status"]);
        prop_assert_eq!(stamp(&message, &[], |_| false), (message[..replaced].to_vec(), replaced));
    }
}
