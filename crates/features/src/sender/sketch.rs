//! Hashes a text so that near-copies of it probably share a hash.
//!
//! It is a MinHash with one permutation (Li, Owen and Zhang, 2012) over the 16 bytes that follow the start of
//! each word. Texts that share four fifths of those have a band in common 19 times in 20, and texts that
//! share a fifth about once in 40.

use crate::collector::Key;

/// Later bytes are not read. Unrelated mail shares its footers.
const MAX_BYTES: usize = 1200;
/// A text with fewer pieces resembles too many others.
const MIN_PIECES: usize = 12;
const BANDS: usize = 4;
const ROWS: usize = 3;

/// The hashes of a text's bands.
pub(super) fn sketch(text: &str, key: Key) -> Option<[u64; BANDS]> {
    let text = &text.as_bytes()[..text.len().min(MAX_BYTES)];
    let (mut least, mut pieces) = ([u64::MAX; BANDS * ROWS], 0);
    for window in text.array_windows::<17>() {
        let [before, piece @ ..] = window;
        // In scripts without spaces, each character begins a word.
        if *before <= b' ' || piece[0] >= 0xe3 {
            // All digits become one, and capitals become small.
            let plain = piece.map(|byte| if byte.is_ascii_digit() { b'0' } else { byte | 0x20 });
            let plain = u128::from_le_bytes(plain);
            let hash = key.mix(key.mix(plain as u64, (plain >> 64) as u64), 0);
            let slot = &mut least[(hash as u32) as usize % (BANDS * ROWS)];
            (*slot, pieces) = (hash.min(*slot), pieces + 1);
        }
    }
    let band = |number: usize| {
        let rows = &least[number * ROWS..][..ROWS];
        // A short text can leave a band empty, and that must not match every other short text.
        let whole =
            least.iter().filter(|_| rows.iter().filter(|&&row| row != u64::MAX).count() < 2);
        rows.iter().chain(whole).fold(number as u64, |hash, &row| key.mix(hash, row))
    };
    (pieces >= MIN_PIECES).then(|| std::array::from_fn(band))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(seed: u64, count: u64) -> String {
        let word =
            |n| Key::from_seed(seed).mix(n, 1).to_le_bytes().map(|b| char::from(b'a' + b % 26));
        (0..count).map(|n| word(n)[..5].iter().collect::<String>() + " ").collect()
    }

    #[test]
    fn near_copies_nearly_always_share_a_band_and_other_texts_never() {
        let shares = |a: &str, b: &str, seed| {
            let [a, b] = [a, b].map(|text| sketch(text, Key::from_seed(seed)).unwrap());
            a.iter().any(|band| b.contains(band))
        };
        let copies = (0..200).filter(|&seed| {
            let text = words(seed, 60);
            shares(
                &format!("Dear Ana, bill 1234: {text}"),
                &format!("Dear Benedict, bill 9876: {text}"),
                seed,
            )
        });
        assert!(copies.count() >= 190);
        assert!((0..200).all(|seed| !shares(&words(seed, 16), &words(seed + 1000, 16), seed)));
    }
}
