//! Finds QR codes, and reads them (ISO/IEC 18004).
//!
//! rqrr corrects errors and decodes, but its own search takes time cubic in the number of corner
//! marks, of which a picture can hold thousands. This search is bounded. It finds codes that were drawn,
//! scaled, turned, coloured or inverted, but not those that were photographed at a slant.

use rqrr::{BitGrid, Grid, SimpleGrid};
use wide::u8x16;

use super::decode::Pixels;

/// The picture is made black and white at each of these, so any two colours 64 apart in brightness work.
const THRESHOLDS: [u8; 3] = [128, 192, 64];
/// Later corner marks at a threshold are passed over. A code has three.
const MAX_MARKS: usize = 150;
/// No more grids of a picture are decoded, and no more codes returned.
const MAX_GRIDS: usize = 100;
const MAX_CODES: usize = 32;
/// Decoding a grid costs as much as looking at this many pixels for each of its squares.
const WORK_PER_SQUARE: usize = 40;
/// The check of possible marks ends once it has looked at this many pixels.
const MAX_CHECKED_PIXELS: usize = 1 << 20;

type Point = [f32; 2];

/// One of the three nested squares at a code's corners.
#[derive(Clone, Copy)]
struct Mark {
    centre: Point,
    /// Its width through the centre, along the picture's axes.
    width: f32,
    /// Whether its centre is light, as in an inverted code.
    is_light: bool,
}

/// The picture in black and white, and the marks found in it.
struct View<'a> {
    pixels: &'a Pixels,
    threshold: u8,
    marks: Vec<Mark>,
    looks_left: usize,
}

/// The texts of a picture's codes, and the work beyond one pass over it, in pixels.
pub(super) fn read(pixels: &Pixels) -> (Vec<String>, usize) {
    let mut views = THRESHOLDS.map(|threshold| View {
        pixels,
        threshold,
        marks: Vec::new(),
        looks_left: MAX_CHECKED_PIXELS,
    });
    let (mut row, mut changes) = (vec![0; pixels.width.next_multiple_of(16)], Vec::new());
    // A mark's centre is at least three pixels high.
    for y in (0..pixels.height).step_by(3) {
        pixels.stretch(0, y, &mut row[..pixels.width]);
        for view in views.iter_mut().filter(|view| view.looks_left > 0) {
            find_changes(&row, view.threshold, pixels.width, &mut changes);
            for edges in changes.array_windows().filter(|edges| has_proportions(edges)) {
                view.check([(edges[2] + edges[3]) / 2, y as i32], edges[5] - edges[0]);
            }
        }
    }
    let mut texts = Vec::new();
    let searches =
        views.iter().map(|view| MAX_CHECKED_PIXELS - view.looks_left + 4 * view.marks.len().pow(3));
    let mut work: usize = searches.sum();
    for grid in views.iter().flat_map(View::grids).take(MAX_GRIDS) {
        work += WORK_PER_SQUARE * grid.size().pow(2);
        let mut bytes = Vec::new();
        let text = Grid::new(grid)
            .decode_to(&mut bytes)
            .map(|_| String::from_utf8_lossy(&bytes).into_owned());
        texts.extend(text.ok().filter(|text| texts.len() < MAX_CODES && !texts.contains(text)));
    }
    (texts, work)
}

/// Writes where each run of dark or light starts, and where the last ends.
fn find_changes(row: &[u8], threshold: u8, width: usize, changes: &mut Vec<i32>) {
    changes.clear();
    let mut last = u32::from(row[0] < threshold);
    for (start, &block) in (0..).step_by(16).zip(row.as_chunks().0) {
        let block = u8x16::from_array(block);
        let light = block.max(u8x16::splat(threshold)).simd_eq(block).to_bitmask();
        let mut changed = (light ^ (light << 1 | last)) & 0xffff;
        last = light >> 15;
        while changed != 0 {
            changes.push(start + changed.trailing_zeros() as i32);
            changed &= changed - 1;
        }
    }
    changes.pop_if(|&mut at| at == width as i32);
    changes.push(width as i32);
}

/// Whether five runs are as 1:1:3:1:1. Blur and the threshold move all edges in or out alike, so it
/// measures between edges of one direction, which are as 2:4:4:2.
fn has_proportions(edges: &[i32; 6]) -> bool {
    let spans = [0, 1, 2, 3].map(|at| i64::from(edges[at + 2] - edges[at]));
    let whole: i64 = spans.iter().sum();
    let is_near =
        |at: usize, twelfths: i64| 3 * (12 * spans[at] - twelfths * whole).abs() <= 2 * whole;
    is_near(0, 2) & is_near(1, 4) & is_near(2, 4) & is_near(3, 2)
}

impl View<'_> {
    fn is_light(&self, [x, y]: [i32; 2]) -> Option<bool> {
        let (x, y) = (x as usize, y as usize);
        (x < self.pixels.width && y < self.pixels.height)
            .then(|| self.pixels.brightness(x, y) >= self.threshold)
    }

    /// If the line through a pixel crosses a mark about `width` wide: how far along the line the mark's
    /// middle is from that pixel's start, and how wide it is.
    fn cross(&mut self, from: [i32; 2], along: [i32; 2], width: i32) -> Option<(f32, f32)> {
        let mut edges = [0; 6];
        for (sign, slots) in [(-1, [2, 1, 0]), (1, [3, 4, 5])] {
            let (mut shade, mut steps) = (self.is_light(from)?, 0);
            for slot in slots {
                while self.is_light([0, 1].map(|axis| from[axis] + sign * steps * along[axis]))
                    == Some(shade)
                {
                    self.looks_left = self.looks_left.checked_sub(1).filter(|_| steps < width)?;
                    steps += 1;
                }
                (edges[slot], shade) = (if sign < 0 { 1 - steps } else { steps }, !shade);
            }
        }
        has_proportions(&edges).then(|| {
            (
                edges.iter().sum::<i32>() as f32 / 6.0,
                (edges[5] + edges[4] - edges[1] - edges[0]) as f32 * 7.0 / 12.0,
            )
        })
    }

    /// Notes a mark if the column and the diagonal through this pixel agree with its row.
    fn check(&mut self, [x, y]: [i32; 2], width: i32) -> Option<()> {
        let is_within =
            |mark: &Mark| distance(mark.centre, [x as f32, y as f32]) < mark.width / 2.0;
        self.looks_left = self.looks_left.saturating_sub(1 + self.marks.len() / 4);
        if self.looks_left == 0 || self.marks.len() == MAX_MARKS || self.marks.iter().any(is_within)
        {
            return None;
        }
        let y = y as f32 + self.cross([x, y], [0, 1], width)?.0;
        let (offset, across) = self.cross([x, y as i32], [1, 0], width)?;
        let x = x as f32 + offset;
        let middle = [x as i32, y as i32];
        let (offset, down) = self.cross(middle, [0, 1], width)?;
        self.cross(middle, [1, 1], width).or_else(|| self.cross(middle, [1, -1], width))?;
        let centre = [x, y.floor() + offset];
        self.marks.push(Mark {
            centre,
            width: (across + down) / 2.0,
            is_light: self.is_light(middle)?,
        });
        Some(())
    }

    /// The grid between each three marks that stand as a code's do.
    fn grids(&self) -> impl Iterator<Item = impl BitGrid> {
        let marks = || self.marks.iter();
        let pairs = marks().flat_map(move |corner| marks().map(move |right| (corner, right)));
        pairs.flat_map(move |(corner, right)| {
            marks().filter_map(move |below| self.grid([corner, right, below]))
        })
    }

    fn grid(&self, marks @ [corner, right, below]: [&Mark; 3]) -> Option<SimpleGrid> {
        let [across, down] =
            [right, below].map(|mark| [0, 1].map(|axis| mark.centre[axis] - corner.centre[axis]));
        let [width, height] = [right, below].map(|mark| distance(mark.centre, corner.centre));
        let is_alike = |a: f32, b: f32| a < 1.5 * b && b < 1.5 * a;
        let is_clockwise_square = across[0] * down[1] - across[1] * down[0] > 0.97 * width * height;
        let matches =
            |mark: &&Mark| mark.is_light == corner.is_light && is_alike(mark.width, corner.width);
        if !(is_clockwise_square && is_alike(width, height) && marks.iter().all(matches)) {
            return None;
        }
        // A mark is 7 modules wide, and seems wider when it is turned.
        let upright = across[0].abs().max(across[1].abs()) / width;
        let module = marks.iter().map(|mark| mark.width).sum::<f32>() / 21.0 * upright;
        let version = (((width + height) / 2.0 / module - 10.0) / 4.0).round() as i32;
        let is_set = |size: usize, column: usize, row: usize| {
            let [u, v] = [column, row].map(|at| (at as f32 - 3.0) / (size - 7) as f32);
            let point =
                [0, 1].map(|axis| (corner.centre[axis] + u * across[axis] + v * down[axis]) as i32);
            self.is_light(point) == Some(corner.is_light)
        };
        // Row and column 6 alternate between the marks, which tells the true size.
        let has_timing_pattern = |&size: &usize| {
            let beats = (7..size - 7).flat_map(|at| [(at, 6, at), (6, at, at)]);
            let mut missed =
                beats.filter(|&(column, row, at)| is_set(size, column, row) != (at % 2 == 0));
            missed.nth(size / 8).is_none()
        };
        let versions =
            [0, -1, 1, -2, 2].into_iter().map(|by| version + by).filter(|v| (1..=40).contains(v));
        let size = versions.map(|version| 17 + 4 * version as usize).find(has_timing_pattern)?;
        Some(SimpleGrid::from_func(size, |column, row| is_set(size, column, row)))
    }
}

fn distance(a: Point, b: Point) -> f32 {
    ((a[0] - b[0]).powi(2) + (a[1] - b[1]).powi(2)).sqrt()
}
