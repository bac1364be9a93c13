//! Points, boxes and the matrices that move them on a PDF's page (ISO 32000, 8.3).

pub(super) type Point = [f32; 2];

#[derive(Clone, Copy, Debug)]
pub(super) struct Matrix(pub [f32; 6]);

impl Matrix {
    pub const IDENTITY: Self = Self::shift(0.0, 0.0);

    pub const fn shift(x: f32, y: f32) -> Self {
        Self([1.0, 0.0, 0.0, 1.0, x, y])
    }

    /// This one followed by `outer`.
    pub fn then(self, outer: Self) -> Self {
        let [a, b, c, d, e, f] = self.0;
        let ([a, b], [c, d], [e, f]) =
            (outer.turn([a, b]), outer.turn([c, d]), outer.place([e, f]));
        Self([a, b, c, d, e, f])
    }

    /// Where a direction ends up.
    pub fn turn(self, [x, y]: Point) -> Point {
        let [a, b, c, d, ..] = self.0;
        [a * x + c * y, b * x + d * y]
    }

    /// Where a point ends up.
    pub fn place(self, point: Point) -> Point {
        let [x, y] = self.turn(point);
        [x + self.0[4], y + self.0[5]]
    }
}

pub(super) fn length([x, y]: Point) -> f32 {
    (x * x + y * y).sqrt()
}

/// The least upright box around some points.
#[derive(Clone, Copy, Debug)]
pub(super) struct Bounds {
    pub low: Point,
    pub high: Point,
}

impl Bounds {
    pub const NOTHING: Self = Self { low: [f32::MAX; 2], high: [f32::MIN; 2] };
    pub const EVERYTHING: Self = Self { low: [f32::MIN; 2], high: [f32::MAX; 2] };

    pub fn with(self, point: Point) -> Self {
        Self {
            low: [0, 1].map(|axis| self.low[axis].min(point[axis])),
            high: [0, 1].map(|axis| self.high[axis].max(point[axis])),
        }
    }

    pub fn around(points: impl IntoIterator<Item = Point>) -> Self {
        points.into_iter().fold(Self::NOTHING, Self::with)
    }

    /// Whether a point is inside, or at most `margin` outside.
    pub fn reaches(&self, point: Point, margin: f32) -> bool {
        (0..2)
            .all(|axis| (self.low[axis] - margin..=self.high[axis] + margin).contains(&point[axis]))
    }
}
