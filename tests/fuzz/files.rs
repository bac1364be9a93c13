//! Fuzzes the readers of pages, links and attached files: none may panic, hang or take much memory.
//!
//! usage: cargo fuzz run --fuzz-dir tests/fuzz --no-default-features files FOLDER_OF_SAMPLE_FILES
#![no_main]

use mailweir_message::Message;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let kind = if input.starts_with(b"<") { "text/html" } else { "text/plain" };
    for kind in [kind, "application/octet-stream"] {
        Message::read(&[format!("Content-Type: {kind}\n\n").as_bytes(), input].concat());
    }
});
