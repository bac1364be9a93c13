//! usage: visible_text FILE...
//!
//! Prints the visible text of each message on one line. `benches/visible` compares that with Chromium's.

use mailweir_message::Message;

fn main() -> std::io::Result<()> {
    for path in std::env::args().skip(1) {
        println!("{}", Message::read(&std::fs::read(path)?).text.replace('\n', " "));
    }
    Ok(())
}
