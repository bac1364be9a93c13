//! Fuzzes one parser: none may panic, and none may depend on how its input is cut up.
//!
//! usage: PARSER=milter|spamd|smtp|message cargo fuzz run --fuzz-dir tests/fuzz parsers
#![no_main]

mod parsers;

use std::sync::LazyLock;

use mailweir::internals::features::{Envelope, Key, Settings};
use mailweir::internals::message::verdict_headers::{names_in, stamp};

static PARSER: LazyLock<String> = LazyLock::new(|| std::env::var("PARSER").expect("set PARSER"));

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let step = 1 + input.len() % 13;
    match PARSER.as_str() {
        "milter" => assert_eq!(parsers::milter(input, step), parsers::milter(input, usize::MAX)),
        "spamd" => assert_eq!(parsers::spamd(input, step), parsers::spamd(input, usize::MAX)),
        "smtp" => assert_eq!(parsers::smtp(input, step), parsers::smtp(input, usize::MAX)),
        _ => {
            let parsed = Settings::default().read(input, &Envelope::default());
            parsed.named_tokens(Key::from_seed(1));
            let _ = (parsed.message.digest(), parsed.message.fingerprint(), parsed.message.date());
            let ours = [("X-Spam-Status".into(), "No".into())];
            assert_eq!(names_in(&stamp(input, &ours, |_| true).0).count(), 1);
        }
    }
});
