//! Shares a message's work on pictures among their sizes, so that large ones cannot use up the small ones'.

use crate::limits::PICTURE_PIXELS;

/// The pixels that are left for each class of size.
pub(super) struct PixelAllowance([u64; PICTURE_PIXELS.len()]);

impl Default for PixelAllowance {
    fn default() -> Self {
        Self(PICTURE_PIXELS.map(|(_, pixels)| pixels))
    }
}

impl PixelAllowance {
    /// Takes a picture's cost from its own class, or else from that of larger pictures. Returns the class.
    pub fn take(&mut self, cost: u64) -> Option<usize> {
        let class =
            (0..self.0.len()).find(|&class| cost <= PICTURE_PIXELS[class].0.min(self.0[class]))?;
        self.0[class] -= cost;
        Some(class)
    }

    /// Charges a class for work that has been done.
    pub fn charge(&mut self, class: usize, cost: u64) {
        self.0[class] = self.0[class].saturating_sub(cost);
    }
}
