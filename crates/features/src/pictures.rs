//! Tokens and facts from the pictures inside a message. One without pictures gets none of either.

use super::Field;
use super::collector::{Collector, Namer};
use mailweir_message::{Flaw, Picture};

pub(super) fn collect(pictures: &[Picture], out: &mut Collector<'_, impl Namer>) {
    for picture in pictures {
        // A count can be thousands, and the model's stop at four. So a word gives a token for each
        // power of four that its count reaches, and two pictures share those of the lower count.
        for (word, level) in picture.words() {
            for step in 0..level.div_ceil(2) {
                out.numbered_token(Field::Pictures, [word.number().into(), step.into()], || {
                    word.description()
                });
            }
        }
        out.numbered_token(Field::Pictures, [u64::MAX, picture.hash], || {
            "this very picture".into()
        });
        out.fact("a picture's format", &picture.format);
        let [width, height] = picture.size.map(u64::from);
        out.amount("tens of thousands of pixels in a picture", (width * height / 10_000) as usize);
        for (statement, side) in
            [("a picture is as wide as", width), ("a picture is as high as", height)]
        {
            // In steps of √2.
            let rounded = (side * side).checked_ilog2().map_or(0, |log| (1u64 << log).isqrt());
            out.fact(statement, &format!("{rounded} pixels"));
        }
        out.fact_if(picture.has_code, "a picture shows a QR code");
        out.fact_if(picture.flaw == Some(Flaw::TooLarge), "a picture is too large to look at");
        out.fact_if(picture.flaw == Some(Flaw::Damaged), "a picture is damaged");
    }
}
