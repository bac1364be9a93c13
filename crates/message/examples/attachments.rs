//! usage: attachments REPEATS FILE...
//!
//! Parses each message, and prints a line for it and one for each of its attached files, with tabs
//! between the fields. `benches/attachments` makes tables of them.
//!
//! A message's line has its path, the least of the times that parsing took in microseconds, and how many
//! of its links, its pictures and their QR codes are from files. A file's line opens with a tab, and has
//! its kind, its findings, and how many words, members and linked domains it gave, and then its text.

use std::time::Instant;

use mailweir_message::{Message, printable};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut arguments = std::env::args().skip(1);
    let repeats: usize = arguments.next().ok_or("usage: attachments REPEATS FILE...")?.parse()?;
    for path in arguments {
        let bytes = std::fs::read(&path)?;
        let timed = |_| {
            let start = Instant::now();
            (Message::read(&bytes), start.elapsed().as_micros())
        };
        let (message, time) =
            (0..repeats).map(timed).min_by_key(|run| run.1).ok_or("no repeats")?;
        let body = message.without_files();
        let links = message.links.len() - body.links.len();
        let pictures = &message.pictures[body.pictures.len()..];
        let codes = pictures.iter().filter(|picture| picture.has_code).count();
        println!("{path}\t{time}\t{links}\t{}\t{codes}", pictures.len());
        for file in &message.contents.files {
            let counts =
                [file.text.split_whitespace().count(), file.members.len(), file.domains.len()];
            let counts = counts.map(|count| count.to_string()).join("\t");
            let text = printable(&file.text.replace('\n', " "));
            println!("\t{}\t{:?}\t{counts}\t{text}", file.kind, file.findings);
        }
    }
    Ok(())
}
