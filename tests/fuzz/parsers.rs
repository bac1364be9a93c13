//! Feeds a conversation to each protocol's parser in pieces of one size.

use mailweir::internals::server::wire::{milter, smtp, spamd};
use tokio_util::bytes::{Bytes, BytesMut};
use tokio_util::codec::Decoder;

/// The events other than data, or the error, and all the data.
pub type Parsed<E> = (Result<Vec<E>, String>, Vec<u8>);

/// `data` gives an event's data, and may tell the parser what comes next.
fn parse<D>(
    talk: &[u8],
    step: usize,
    data: impl Fn(&D::Item, &mut D) -> Option<Bytes>,
) -> Parsed<D::Item>
where
    D: Decoder<Error = std::io::Error> + Default,
{
    let (mut decoder, mut input, mut events, mut all) =
        (D::default(), BytesMut::new(), Vec::new(), Vec::new());
    for piece in talk.chunks(step).chain([&[][..]]) {
        input.extend_from_slice(piece);
        loop {
            match if piece.is_empty() {
                decoder.decode_eof(&mut input)
            } else {
                decoder.decode(&mut input)
            } {
                Ok(Some(event)) => match data(&event, &mut decoder) {
                    Some(bytes) => all.extend(bytes),
                    None => events.push(event),
                },
                Ok(None) => break,
                Err(cause) => return (Err(cause.to_string()), all),
            }
        }
    }
    (Ok(events), all)
}

pub fn milter(talk: &[u8], step: usize) -> Parsed<milter::Event> {
    parse::<milter::Milter>(talk, step, |event, _| {
        if let milter::Event::Data(bytes) = event { Some(bytes.clone()) } else { None }
    })
}

pub fn spamd(talk: &[u8], step: usize) -> Parsed<spamd::Event> {
    parse::<spamd::Spamd>(talk, step, |event, _| {
        if let spamd::Event::Data(bytes) = event { Some(bytes.clone()) } else { None }
    })
}

pub fn smtp(talk: &[u8], step: usize) -> Parsed<smtp::Event> {
    parse::<smtp::Smtp>(talk, step, |event, parser| match event {
        smtp::Event::Data(bytes) => Some(bytes.clone()),
        smtp::Event::Command(line) if line == "DATA" => {
            parser.expect_message();
            None
        }
        _ => None,
    })
}
