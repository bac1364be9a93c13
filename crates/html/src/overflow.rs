//! Finds where a box of a set height is full, and cuts off the rest of its text.
//!
//! No lines are laid out. Letters are taken to be narrow, lines tight and boxes wide, and margins and pictures
//! to take no room. So the true text ends lower than we reckon, and what we cut off is surely cut off.

use crate::css::SCREEN;

/// A letter is at least this wide on average, and a line this high, in font sizes.
const LETTER_WIDTH: f32 = 0.42;
const LINE_HEIGHT: f32 = 1.1;

/// How a box takes room.
#[derive(Clone, Copy)]
pub(crate) struct Shape {
    /// The most that its lines can be wide, in pixels, if it sets that.
    pub width: Option<f32>,
    /// The height at which it cuts off its content, if it does.
    pub height: Option<f32>,
    /// Whether it starts and ends a line.
    pub is_block: bool,
    /// Whether the next box may stand beside it, as a table's cells do.
    pub stands_beside: bool,
    /// Whether it is positioned, so that it may be anywhere.
    pub is_positioned: bool,
}

impl Shape {
    pub const INLINE: Self = Self {
        width: None,
        height: None,
        is_block: false,
        stands_beside: false,
        is_positioned: false,
    };
}

/// What an open box has to remember.
#[derive(Clone, Copy)]
pub(crate) struct Frame {
    shape: Shape,
    top: f32,
    outer: Room,
}

#[derive(Clone, Copy)]
struct Room {
    width: f32,
    /// Text below this is cut off.
    limit: f32,
    /// The lowest end of the boxes that stand side by side in the open one.
    bottom: f32,
}

/// Where the next text would stand, in pixels.
pub(crate) struct Flow {
    room: Room,
    /// The top of the current line.
    y: f32,
    /// How much of that line is taken, and how high it is.
    x: f32,
    line_height: f32,
}

impl Default for Flow {
    fn default() -> Self {
        let room = Room { width: SCREEN[0], limit: f32::INFINITY, bottom: 0.0 };
        Self { room, y: 0.0, x: 0.0, line_height: 0.0 }
    }
}

impl Flow {
    pub fn open(&mut self, shape: Shape) -> Frame {
        if shape.is_block && !shape.stands_beside {
            self.end_line();
        }
        let frame = Frame { shape, top: self.y, outer: self.room };
        let limit = if shape.is_positioned { f32::INFINITY } else { self.room.limit };
        self.room = Room {
            width: shape.width.unwrap_or(self.room.width),
            limit: shape.height.map_or(limit, |height| limit.min(self.y + height)),
            bottom: self.y,
        };
        frame
    }

    pub fn close(&mut self, Frame { shape, top, outer }: Frame) {
        let bottom = self.room.bottom;
        self.room = outer;
        if !shape.is_block && !shape.stands_beside {
            self.room.bottom = outer.bottom.max(bottom);
            return;
        }
        self.end_line();
        let end = self.y.max(bottom).min(top + shape.height.unwrap_or(f32::INFINITY));
        self.y = if shape.stands_beside { top } else { end };
        if shape.stands_beside && !shape.is_positioned {
            self.room.bottom = outer.bottom.max(end);
        }
    }

    /// A `br` ends a line even if that is empty.
    pub fn break_line(&mut self, font_size: f32) {
        self.y += self.line_height.max(LINE_HEIGHT * font_size);
        (self.x, self.line_height) = (0.0, 0.0);
    }

    fn end_line(&mut self) {
        self.break_line(0.0);
    }

    /// Sets text in the lines. Returns how many of its bytes are not cut off.
    #[inline]
    pub fn place(&mut self, text: &str, font_size: f32) -> usize {
        if self.room.limit == f32::INFINITY {
            return text.len();
        }
        let mut placed = 0;
        for word in text.split_inclusive(|c: char| c.is_ascii_whitespace()) {
            // Text that is not Latin may be full of characters without any width.
            let letters = word.bytes().filter(u8::is_ascii_graphic).count();
            let width =
                if letters == 0 { 0.0 } else { (letters + 1) as f32 * LETTER_WIDTH * font_size };
            if self.x > 0.0 && self.x + width > self.room.width {
                self.end_line();
            }
            // A line of which less than a quarter shows cannot be read.
            if self.y + font_size / 4.0 > self.room.limit {
                break;
            }
            self.x += width;
            if !word.trim_ascii().is_empty() {
                self.line_height = self.line_height.max(LINE_HEIGHT * font_size);
            }
            placed += word.len();
        }
        placed
    }
}
