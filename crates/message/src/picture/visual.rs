//! Counts a picture's visual words.
//!
//! The picture is sampled on a fixed grid, so the counts cost the same at any size. Each sample is a
//! patch of 3 by 3 pixels, and gives one word of each [`Family`]. The words are fixed bins, and not
//! clusters that were learned, so a lesson's counts mean the same to every later model.

use super::decode::Pixels;

/// The samples along each side.
const GRID: usize = 48;

/// What a word describes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Family {
    /// Four steps each of red, green and blue.
    Colour,
    /// Three steps of each, and the patch's contrast.
    Surface,
    /// How many neighbours are brighter than the middle and how many darker (a local ternary
    /// pattern, without regard to rotation), and the contrast.
    Texture,
    /// The direction and the strength of the slope within the patch.
    Edge,
    /// The same between neighbouring samples.
    Outline,
    /// How near the colour is to that of a sample far away, as on a plain ground, and the brightness.
    Ground,
}

const FAMILIES: [(Family, u16); 6] = [
    (Family::Colour, 64),
    (Family::Surface, 27 * 4),
    (Family::Texture, 45 * 4),
    (Family::Edge, 4 * 6),
    (Family::Outline, 4 * 6),
    (Family::Ground, 6 * 4),
];

const CONTRASTS: [&str; 4] = ["flat", "smooth", "grainy", "sharp"];

/// One bin of colour, texture or edges.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct VisualWord {
    family: Family,
    bin: u16,
}

impl VisualWord {
    /// Every word, in the order in which counts are stored.
    pub(super) fn all() -> impl Iterator<Item = Self> {
        FAMILIES
            .into_iter()
            .flat_map(|(family, bins)| (0..bins).map(move |bin| Self { family, bin }))
    }

    /// A number that no other word has.
    pub fn number(self) -> u32 {
        (self.family as u32) << 16 | u32::from(self.bin)
    }

    /// What it looks like. Words that differ too finely to tell share a description.
    pub fn description(self) -> String {
        let bin = usize::from(self.bin);
        let colour = |bin: usize, steps: usize| {
            let [red, green, blue] =
                [steps * steps, steps, 1].map(|unit| bin / unit % steps * 255 / (steps - 1));
            format!("#{red:02x}{green:02x}{blue:02x}")
        };
        let direction = ["upright", "level", "rising", "falling"][bin % 4];
        let strength = ["no", "faint", "faint", "clear", "hard", "hard"][bin / 4 % 6];
        match self.family {
            Family::Colour => format!("colour near {}", colour(bin, 4)),
            Family::Surface => format!("{} areas near {}", CONTRASTS[bin % 4], colour(bin / 4, 3)),
            Family::Texture => format!("{} texture", CONTRASTS[bin % 4]),
            Family::Ground if bin < 12 => "an even ground".into(),
            Family::Ground => "changing colours".into(),
            Family::Edge if bin < 4 => "areas without edges".into(),
            Family::Outline if bin < 4 => "wide even areas".into(),
            Family::Edge => format!("{strength} {direction} edges"),
            Family::Outline => format!("{strength} {direction} outlines"),
        }
    }
}

/// For each word, the number of binary digits in its count. The picture is at least 3 by 3.
pub(super) fn levels(pixels: &Pixels) -> Vec<u8> {
    let mut counts = FAMILIES.map(|(_, bins)| vec![0u16; bins.into()]);
    let mut count = |family: Family, bin: usize| counts[family as usize][bin] += 1;
    let place = |sample: usize, side: usize| (2 * sample + 1) * (side - 2) / (2 * GRID);
    let columns: [usize; GRID] = std::array::from_fn(|column| place(column, pixels.width));
    let mut means = [[0; GRID]; GRID];
    for (row, means) in means.iter_mut().enumerate() {
        let top = place(row, pixels.height);
        for (&left, mean) in columns.iter().zip(means) {
            let mut patch = [[0; 3]; 3];
            (top..).zip(&mut patch).for_each(|(y, line)| pixels.stretch(left, y, line));
            let (middle, values) = (pixels.colour(left + 1, top + 1), patch.as_flattened());
            let colour = |steps: usize| {
                middle.iter().fold(0, |bin, &value| bin * steps + usize::from(value) * steps / 256)
            };
            let (least, most) =
                values.iter().fold((255, 0), |(least, most), &v| (v.min(least), v.max(most)));
            let contrast = step(most - least, &[2, 16, 80]);
            count(Family::Colour, colour(4));
            count(Family::Surface, colour(3) * 4 + contrast);
            count(Family::Texture, pattern(values, (most - least) / 8) * 4 + contrast);
            count(Family::Edge, edge(patch));
            let far = pixels.colour((left + pixels.width / 3) % pixels.width, top + 1);
            let apart =
                middle.iter().zip(far).fold(0, |most, (own, far)| own.abs_diff(far).max(most));
            count(
                Family::Ground,
                step(apart, &[1, 3, 8, 24, 72]) * 4 + usize::from(values[4] / 64),
            );
            *mean = (values.iter().map(|&value| u16::from(value)).sum::<u16>() / 9) as u8;
        }
    }
    for rows in means.windows(3) {
        for left in 0..GRID - 2 {
            count(Family::Outline, edge([0, 1, 2].map(|y| [0, 1, 2].map(|x| rows[y][left + x]))));
        }
    }
    counts.concat().into_iter().map(|count| (u16::BITS - count.leading_zeros()) as u8).collect()
}

/// How many of the bounds a value reaches.
fn step<T: PartialOrd>(value: T, bounds: &[T]) -> usize {
    bounds.iter().filter(|&bound| value >= *bound).count()
}

fn pattern(patch: &[u8], tolerance: u8) -> usize {
    let brighter = patch.iter().filter(|value| value.saturating_sub(patch[4]) > tolerance).count();
    let darker = patch.iter().filter(|&&value| patch[4].saturating_sub(value) > tolerance).count();
    // The pairs that add up to at most 8, numbered along the diagonals.
    (brighter + darker) * (brighter + darker + 1) / 2 + darker
}

/// Sobel's operator.
fn edge(patch: [[u8; 3]; 3]) -> usize {
    let [[a, b, c], [d, _, f], [g, h, i]] = patch.map(|line| line.map(i32::from));
    let (across, down) = (c + 2 * f + i - a - 2 * d - g, g + 2 * h + i - a - 2 * b - c);
    let (is_upright, is_level) =
        (2 * across.abs() >= 5 * down.abs(), 2 * down.abs() >= 5 * across.abs());
    let direction = if is_upright {
        0
    } else if is_level {
        1
    } else {
        2 + usize::from(across * down < 0)
    };
    step(across.abs() + down.abs(), &[4, 24, 80, 240, 560]) * 4 + direction
}
