//! Keeps the shapes on a PDF's page, and paints them in grey if they could be a QR code.
//!
//! Many programs draw a code as hundreds of small squares, and not as a picture. A page without that
//! many short, level and upright edges is never painted.

use super::geometry::{Bounds, Point, length};
use crate::{Allowance, Bitmap};

/// Later edges on a page are dropped.
const MAX_EDGES: usize = 60_000;
/// The smallest code has more edges than this.
const MIN_CODE_EDGES: usize = 150;
/// The side of a code's square, in points.
const MODULE: std::ops::Range<f32> = 0.5..24.0;
/// A page is painted at this many pixels for each point, or fewer if it would take more pixels.
const MAX_SCALE: f32 = 4.0;
const MAX_PIXELS: f32 = 2e6;

struct Shape {
    /// Where its edges end in the list.
    end: usize,
    grey: u8,
    is_even_odd: bool,
}

pub(super) struct Drawing {
    /// Those of the painted shapes, and then those of the path that is being built.
    edges: Vec<[Point; 2]>,
    shapes: Vec<Shape>,
    start: Point,
    current: Point,
    /// The edges that close the path's parts, which are filled but not stroked.
    closings: Vec<[Point; 2]>,
    path_bounds: Bounds,
}

impl Drawing {
    pub fn new() -> Self {
        let (edges, shapes, closings) = Default::default();
        Self {
            edges,
            shapes,
            closings,
            start: [0.0; 2],
            current: [0.0; 2],
            path_bounds: Bounds::NOTHING,
        }
    }

    fn painted(&self) -> usize {
        self.shapes.last().map_or(0, |shape| shape.end)
    }

    pub fn move_to(&mut self, point: Point) {
        if self.current != self.start && self.closings.len() < MAX_EDGES {
            self.closings.push([self.current, self.start]);
        }
        (self.start, self.current) = (point, point);
        self.path_bounds = self.path_bounds.with(point);
    }

    pub fn line_to(&mut self, point: Point) {
        if self.edges.len() < MAX_EDGES && point != self.current {
            self.edges.push([self.current, point]);
        }
        self.current = point;
        self.path_bounds = self.path_bounds.with(point);
    }

    pub fn close(&mut self) {
        self.line_to(self.start);
    }

    /// Drops the path, and returns the box around it.
    pub fn end_path(&mut self) -> Bounds {
        self.edges.truncate(self.painted());
        self.closings.clear();
        self.current = self.start;
        std::mem::replace(&mut self.path_bounds, Bounds::NOTHING)
    }

    pub fn fill(&mut self, grey: u8, is_even_odd: bool) -> Bounds {
        self.move_to(self.start);
        if self.edges.len() < MAX_EDGES {
            self.edges.append(&mut self.closings);
            self.shapes.extend((self.edges.len() > self.painted()).then_some(Shape {
                end: self.edges.len(),
                grey,
                is_even_odd,
            }));
        }
        self.end_path()
    }

    /// Fills a box around each line of the path. Some programs draw a code's rows that way.
    pub fn stroke(&mut self, grey: u8, width: f32) {
        let lines = self.edges.split_off(self.painted());
        self.end_path();
        for [from, to] in lines.into_iter().filter(|_| MODULE.contains(&width)) {
            let along = [to[0] - from[0], to[1] - from[1]];
            let across = [-along[1], along[0]].map(|part| part * width / 2.0 / length(along));
            let beside = |[x, y]: Point, side: f32| [x + side * across[0], y + side * across[1]];
            self.move_to(beside(from, 1.0));
            for point in [beside(to, 1.0), beside(to, -1.0), beside(from, -1.0)] {
                self.line_to(point);
            }
        }
        self.fill(grey, false);
    }

    /// The part of the page that has short edges, if it has enough of them.
    pub fn paint(&self, page: Bounds, allowance: &Allowance) -> Option<Bitmap> {
        let short = self.edges[..self.painted()].iter().filter(|[from, to]| {
            let [across, down] = [0, 1].map(|axis| (to[axis] - from[axis]).abs());
            across.min(down) < 0.01
                && MODULE.contains(&across.max(down))
                && page.reaches(*from, 0.0)
        });
        short.clone().nth(MIN_CODE_EDGES)?;
        let Bounds { low, high } = Bounds::around(short.flatten().copied());
        // A code's long edges can lie outside the box around its short ones.
        let margin = 8.0 + (high[0] - low[0]).min(high[1] - low[1]) / 8.0;
        let sides = [0, 1].map(|axis| high[axis] - low[axis] + 2.0 * margin);
        let scale = (MAX_PIXELS / (sides[0] * sides[1])).sqrt().min(MAX_SCALE);
        let [width, height] = sides.map(|side| ((side * scale) as usize).clamp(1, 8000));
        allowance.spend(width * height / 16).and(allowance.hold(width * height))?;
        let mut bitmap = Bitmap {
            width,
            height,
            channels: 1,
            bytes: vec![255; width * height],
            is_partial: true,
        };
        let to_pixels =
            |[x, y]: Point| [(x - low[0] + margin) * scale, (high[1] + margin - y) * scale];
        let mut start = 0;
        for shape in &self.shapes {
            let edges = self.edges[start..shape.end].iter().map(|edge| edge.map(to_pixels));
            if fill(&mut bitmap, shape, edges, allowance).is_none() {
                break;
            }
            start = shape.end;
        }
        Some(bitmap)
    }
}

/// Paints the pixels whose middles are inside a shape.
fn fill(
    bitmap: &mut Bitmap,
    shape: &Shape,
    edges: impl Iterator<Item = [Point; 2]>,
    allowance: &Allowance,
) -> Option<()> {
    let pixel = |at: f32, side: usize| (at.round() as usize).min(side) as u16;
    // Each place where an edge crosses the middle of a row, and whether it goes down there.
    let mut crossings = Vec::new();
    for [from, to] in edges {
        let rows =
            pixel(from[1].min(to[1]), bitmap.height)..pixel(from[1].max(to[1]), bitmap.height);
        allowance.spend(4 * rows.len())?;
        allowance.within(12 * (crossings.len() + rows.len()) <= allowance.memory())?;
        crossings.extend(rows.map(|row| {
            let x =
                from[0] + (f32::from(row) + 0.5 - from[1]) * (to[0] - from[0]) / (to[1] - from[1]);
            (row, pixel(x, bitmap.width), to[1] > from[1])
        }));
    }
    crossings.sort_unstable();
    for row in crossings.chunk_by(|a, b| a.0 == b.0) {
        let mut winding = 0i32;
        for &[(y, left, goes_down), (_, right, _)] in row.array_windows() {
            winding += if goes_down { 1 } else { -1 };
            if (shape.is_even_odd && winding % 2 != 0) || (!shape.is_even_odd && winding != 0) {
                allowance.spend(usize::from(right - left) / 64)?;
                bitmap.bytes[usize::from(y) * bitmap.width..][left.into()..right.into()]
                    .fill(shape.grey);
            }
        }
    }
    Some(())
}
