//! Puts the glyphs of a PDF's page together into words and lines (ISO 32000, 9.4).
//!
//! A PDF says where each glyph stands, and often has no spaces. So a gap is a space, and a step
//! sideways is a new line.

use std::rc::Rc;

use super::font::Font;
use super::geometry::{Matrix, Point, length};
use crate::sink::ENOUGH_TEXT_BYTES;

/// A wider gap, in units of the font's size, is a space. The second is for widths that were guessed.
const WORD_GAP: [f32; 2] = [0.15, 0.22];
/// Smaller text, in points, cannot be read.
const MIN_SIZE: f32 = 1.5;

/// The settings for text, which are saved and restored with the rest of the graphics state.
#[derive(Clone)]
pub(super) struct Style {
    pub font: Rc<Font>,
    pub size: f32,
    pub letter_spacing: f32,
    pub word_spacing: f32,
    pub stretch: f32,
    pub leading: f32,
}

impl Style {
    pub fn new(font: Rc<Font>) -> Self {
        Self {
            font,
            size: 12.0,
            letter_spacing: 0.0,
            word_spacing: 0.0,
            stretch: 1.0,
            leading: 0.0,
        }
    }
}

/// The text so far, and where the next glyph goes.
pub(super) struct Pen {
    pub text: String,
    pub has_hidden_text: bool,
    matrix: Matrix,
    line: Matrix,
    /// Where on the page the last glyph that was kept ends.
    end: Option<Point>,
}

impl Pen {
    pub fn new() -> Self {
        let matrix = Matrix::IDENTITY;
        Self { text: String::new(), has_hidden_text: false, matrix, line: matrix, end: None }
    }

    pub fn has_enough(&self) -> bool {
        self.text.len() >= ENOUGH_TEXT_BYTES
    }

    pub fn set(&mut self, matrix: Matrix) {
        (self.matrix, self.line) = (matrix, matrix);
    }

    pub fn start_line(&mut self, x: f32, y: f32) {
        self.set(Matrix::shift(x, y).then(self.line));
    }

    pub fn advance(&mut self, by: f32) {
        self.matrix = Matrix::shift(by, 0.0).then(self.matrix);
    }

    pub fn end_page(&mut self) {
        self.end = None;
        self.separate('\n');
    }

    fn separate(&mut self, blank: char) {
        if !self.text.is_empty() && !self.text.ends_with([' ', '\n']) {
            self.text.push(blank);
        }
    }

    /// Shows a string. `is_seen` says whether its ink can be seen at a point of the page.
    pub fn show(
        &mut self,
        string: &[u8],
        style: &Style,
        page: Matrix,
        is_seen: impl Fn(Point) -> bool,
    ) {
        if self.has_enough() {
            return;
        }
        let matrix = self.matrix.then(page);
        let (mut width, mut last_spacing, mut text) = (0.0, 0.0, String::new());
        // Wide letter spacing is a way to write gaps too.
        let is_spread = style.letter_spacing > 0.5 * style.size.abs();
        style.font.decode(&string[..string.len().min(ENOUGH_TEXT_BYTES)], |glyph, own| {
            last_spacing =
                style.letter_spacing + if glyph == " " { style.word_spacing } else { 0.0 };
            width += own * style.size + last_spacing;
            if text.len() < ENOUGH_TEXT_BYTES {
                text.push_str(glyph);
            }
        });
        self.advance(width * style.stretch);
        let [start, end] = [0.0, width - if is_spread { last_spacing } else { 0.0 }]
            .map(|along| matrix.place([along * style.stretch, 0.0]));
        let size = style.size * style.font.height;
        let [ahead, up] = [[size, 0.0], [0.0, size]].map(|side| matrix.turn(side));
        if length(up) < MIN_SIZE || !(is_seen(start) || is_seen(end)) {
            self.has_hidden_text |= text.contains(char::is_alphabetic);
            return;
        }
        if let Some(last) = self.end.replace(end) {
            let step = [start[0] - last[0], start[1] - last[1]];
            let [gap, rise] = [ahead, up]
                .map(|unit| (step[0] * unit[0] + step[1] * unit[1]) / length(unit).powi(2));
            if rise.abs() > 0.6 {
                self.separate('\n');
            } else if gap > WORD_GAP[usize::from(!style.font.knows_widths())] || gap < -1.5 {
                self.separate(' ');
            }
        }
        self.text.push_str(&text);
    }
}
