//! Kernels on sparse vectors, and the rows of their matrix.
//!
//! The points that are to be scored stand in the matrix beside those that are trained on, so one
//! row of a support vector serves both. The Fisher kernel is the linear one on Fisher vectors.

use std::borrow::Cow;
use std::rc::Rc;
use std::sync::OnceLock;

use wide::f32x8;

use super::columns::Columns;
use super::sparse::Sparse;

/// A [`Gram`] keeps this many bytes of rows. Past that, the row used longest ago is dropped.
const CACHE_BYTES: usize = 200 << 20;
/// Shared [`Points`] keep their inner products if all of them fit in this many bytes.
const SHARED_BYTES: usize = 200 << 20;

/// A function of two vectors, with LIBSVM's parameters.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum Kernel {
    /// `x · y`.
    Linear,
    /// `(γ x · y + offset)^degree`.
    Polynomial { gamma: f32, offset: f32, degree: u8 },
    /// `exp(−γ ‖x − y‖²)`.
    Rbf { gamma: f32 },
    /// `tanh(γ x · y + offset)`.
    Sigmoid { gamma: f32, offset: f32 },
}

impl Kernel {
    /// Its values for eight pairs, from `x · y` and `‖x‖² + ‖y‖²`.
    fn of(self, product: f32x8, norms: f32x8) -> f32x8 {
        match self {
            Self::Linear => product,
            Self::Polynomial { gamma, offset, degree } => {
                (0..degree).fold(f32x8::ONE, |power, _| power * (product * gamma + offset))
            }
            Self::Rbf { gamma } => {
                ((product * 2.0 - norms).min(f32x8::ZERO) * gamma).max(f32x8::splat(-80.0)).exp()
            }
            Self::Sigmoid { gamma, offset } => (product * gamma + offset).tanh(),
        }
    }

    /// Its values for a run of pairs; `norms` gives `‖x‖² + ‖y‖²` from `‖y‖²`.
    fn row(self, products: &[f32], of: &[f32], norms: impl Fn(f32x8) -> f32x8) -> Vec<f32> {
        let eights = products.as_chunks::<8>().0.iter().zip(of.as_chunks::<8>().0);
        let values = eights.map(|(&product, &norm)| self.of(product.into(), norms(norm.into())));
        values.map(f32x8::to_array).collect::<Vec<_>>().into_flattened()
    }
}

/// Vectors, ready to give one's products with all the others.
pub struct Points<'a> {
    vectors: &'a [Sparse],
    columns: Columns,
    /// Each `‖x‖²`, and zeros up to a multiple of eight.
    norms: Vec<f32>,
    kept: Vec<OnceLock<Vec<f32>>>,
}

impl<'a> Points<'a> {
    /// Indexes these vectors.
    pub fn new(vectors: &'a [Sparse]) -> Self {
        let mut norms: Vec<_> = vectors.iter().map(Sparse::norm).collect();
        norms.resize(vectors.len().next_multiple_of(8), 0.0);
        Self { vectors, columns: Columns::new(vectors), norms, kept: Vec::new() }
    }

    /// The same, for use by several kernels: each product is computed once, memory allowing.
    pub fn shared(mut self) -> Self {
        if self.norms.len().pow(2) * size_of::<f32>() <= SHARED_BYTES {
            self.kept.resize_with(self.vectors.len(), OnceLock::new);
        }
        self
    }

    fn products(&self, point: usize) -> Cow<'_, [f32]> {
        let compute = || {
            let mut products = vec![0.0; self.norms.len()];
            self.columns.add_products(&self.vectors[point], &mut products);
            products
        };
        match self.kept.get(point) {
            Some(kept) => Cow::Borrowed(kept.get_or_init(compute)),
            None => Cow::Owned(compute()),
        }
    }

    /// The kernel of one point with each.
    pub fn row(&self, kernel: Kernel, point: usize) -> Vec<f32> {
        let mut row = kernel.row(&self.products(point), &self.norms, |of| of + self.norms[point]);
        row.truncate(self.vectors.len());
        row
    }
}

/// A kernel's matrix on some points. Rows are computed when they are asked for, and cached.
pub struct Gram<'a> {
    points: &'a Points<'a>,
    kernel: Kernel,
    diagonal: Vec<f32>,
    rows: Vec<Option<Rc<[f32]>>>,
    /// When each cached row was last used, or `u64::MAX`.
    used: Vec<u64>,
    clock: u64,
    /// How many more rows fit.
    room: usize,
}

impl<'a> Gram<'a> {
    /// The matrix, with an empty cache.
    pub fn new(points: &'a Points<'a>, kernel: Kernel) -> Self {
        Self::with_cache(points, kernel, CACHE_BYTES)
    }

    pub(super) fn with_cache(points: &'a Points<'a>, kernel: Kernel, bytes: usize) -> Self {
        let size = points.vectors.len();
        Self {
            points,
            kernel,
            diagonal: kernel.row(&points.norms, &points.norms, |norm| norm * 2.0),
            rows: vec![None; size],
            used: vec![u64::MAX; size],
            clock: 0,
            room: (bytes / size_of::<f32>() / size.max(1)).max(2),
        }
    }

    /// Its kernel.
    pub fn kernel(&self) -> Kernel {
        self.kernel
    }

    /// How many points it has.
    pub fn size(&self) -> usize {
        self.rows.len()
    }

    /// The kernel of a point with itself.
    pub fn diagonal(&self, point: usize) -> f32 {
        self.diagonal[point]
    }

    /// The kernel of one point with each.
    pub fn row(&mut self, point: usize) -> Rc<[f32]> {
        if self.rows[point].is_none() {
            if self.room > 0 {
                self.room -= 1;
            } else if let Some(oldest) = (0..self.size()).min_by_key(|&row| self.used[row]) {
                (self.rows[oldest], self.used[oldest]) = (None, u64::MAX);
            }
        }
        self.clock += 1;
        self.used[point] = self.clock;
        Rc::clone(
            self.rows[point].get_or_insert_with(|| self.points.row(self.kernel, point).into()),
        )
    }
}
