//! Judges whether an element's text can be seen: by its display, visibility, opacity, size, clipping and
//! position, and by its ink against its ground.
//!
//! Without a layout, we know only how far a box was moved from its place, and what lies under it only from its
//! ancestors. So text that another box covers counts as seen.

use crate::cascade::Specified;
use crate::css::{Colour, Display, Length, Position, Property, SCREEN, Value};
use crate::overflow::Shape;

/// Smaller letters, in pixels, cannot be read. Nor can those in a box that cuts them to less.
const MIN_LEGIBLE: f32 = 3.5;
/// Ink that differs from its ground by less than this in every channel, of 255, cannot be seen.
const MIN_CONTRAST: u8 = 16;
/// Text that was moved this many pixels to the left or up is off the page.
const FAR_BEFORE: [f32; 2] = [900.0, 500.0];
/// Nobody scrolls to text that was moved this many pixels to the right or down.
const FAR_AFTER: [f32; 2] = [2000.0, 4000.0];

/// How a piece of text looks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sight {
    /// It can be read.
    Seen,
    /// It can be read, with its characters from right to left.
    Reversed,
    /// It cannot be read, and leaves a gap in its line.
    Blank,
    /// It cannot be read, and takes no room in its line.
    Gone,
}

/// Which descendants of a box without room are cut off. A positioned one is cut only by its containing blocks.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Clip {
    Nothing,
    InFlow,
    AllButFixed,
    All,
}

/// An element's computed style, with what its ancestors add to it.
#[derive(Clone, Copy)]
pub(crate) struct Style {
    pub display: Display,
    /// Whether it is positioned or floats, so that the line around it goes on.
    pub is_out_of_flow: bool,
    /// Whether there is a gap or a line break before it and after it.
    pub parts_words: bool,
    pub shape: Shape,
    /// Whether its content is not drawn at all.
    pub skips_content: bool,
    is_visible: bool,
    opacity: f32,
    font_size: f32,
    root_font_size: f32,
    /// What transforms and zoom multiply sizes by.
    scale: f32,
    /// It is infinite unless a style sets it.
    line_height: f32,
    ink: Colour,
    body_ink: Colour,
    fill: Colour,
    ground: Colour,
    has_shadow: bool,
    has_stroke: bool,
    /// Whether a background is painted in its letters.
    has_painted_letters: bool,
    clip: Clip,
    /// How many pixels it was moved to the right and down.
    shift: [f32; 2],
    /// Whether it was moved out of the window, by a rule that knows its width or that it cannot be scrolled to.
    is_outside: bool,
    indent: f32,
    is_right_to_left: bool,
    is_reversed: bool,
}

impl Style {
    pub const INITIAL: Self = Self {
        display: Display::Block,
        is_out_of_flow: false,
        parts_words: false,
        shape: Shape::INLINE,
        skips_content: false,
        is_visible: true,
        opacity: 1.0,
        font_size: Length::MEDIUM,
        root_font_size: Length::MEDIUM,
        scale: 1.0,
        line_height: f32::INFINITY,
        ink: Colour::BLACK,
        body_ink: Colour::BLACK,
        fill: Colour::Current,
        ground: Colour::WHITE,
        has_shadow: false,
        has_stroke: false,
        has_painted_letters: false,
        clip: Clip::Nothing,
        shift: [0.0; 2],
        is_outside: false,
        indent: 0.0,
        is_right_to_left: false,
        is_reversed: false,
    };

    pub const NOT_DISPLAYED: Self =
        Self { display: Display::None, skips_content: true, ..Self::INITIAL };

    /// The style of a child of this element, with this name and these values.
    pub fn of_child(&self, name: &str, values: &Specified<'_>) -> Self {
        let position = match values.get(Property::Position) {
            Some(Value::Position(position)) => position,
            _ => Position::Static,
        };
        let is_out_of_flow = matches!(position, Position::Absolute | Position::Fixed)
            || is_set(values, Property::Float);
        let display = match values.get(Property::Display) {
            Some(Value::Display(Display::None)) => return Self::NOT_DISPLAYED,
            Some(Value::Display(display)) => display,
            Some(Value::Inherit) => self.display,
            _ => Display::Inline,
        };
        let is_blockified = is_out_of_flow || self.display == Display::Flex;
        let display = match display {
            Display::Inline | Display::InlineBlock if is_blockified => Display::Block,
            other => other,
        };
        let mut style = Self { display, is_out_of_flow, ..*self };
        style.set_text(values);
        style.set_colours(values);
        style.set_shape(name, values, position, self.display == Display::Flex);
        if display != Display::Contents {
            style.set_place(values, position);
            // The window takes the overflow of these two.
            style.set_clip(values, position, !matches!(name, "html" | "body"));
        }
        match name {
            "html" => style.root_font_size = style.font_size,
            "body" => style.body_ink = style.ink,
            _ => {}
        }
        style
    }

    /// Whether it has a box of its own, which can have a size.
    fn has_box(&self) -> bool {
        !matches!(self.display, Display::Inline | Display::Contents)
    }

    fn length(&self, values: &Specified<'_>, property: Property, whole: f32) -> Option<f32> {
        match values.get(property)? {
            Value::Length(length) => {
                Some(length.resolve(self.font_size, self.root_font_size, whole))
            }
            _ => None,
        }
    }

    fn set_text(&mut self, values: &Specified<'_>) {
        let font = self.font_size;
        let inherited = |property, initial, parent| match values.get(property) {
            None | Some(Value::Inherit) => parent,
            Some(Value::Flag(flag)) => flag,
            Some(_) => initial,
        };
        let is_reset = |property| values.get(property) == Some(Value::Initial);
        let unset = if is_reset(Property::FontSize) { Length::MEDIUM } else { font };
        self.font_size = self.length(values, Property::FontSize, font).unwrap_or(unset);
        self.line_height = match values.get(Property::LineHeight) {
            None | Some(Value::Inherit) => self.line_height,
            Some(Value::Length(height)) => {
                height.resolve(self.font_size, self.root_font_size, self.font_size)
            }
            Some(_) => f32::INFINITY,
        };
        if self.has_box() {
            let unset = if is_reset(Property::TextIndent) { 0.0 } else { self.indent };
            self.indent = self.length(values, Property::TextIndent, SCREEN[0]).unwrap_or(unset);
        }
        self.is_visible = inherited(Property::Visibility, true, self.is_visible);
        self.has_shadow = inherited(Property::TextShadow, false, self.has_shadow);
        self.has_stroke = inherited(Property::TextStroke, false, self.has_stroke);
        self.is_right_to_left = inherited(Property::Direction, false, self.is_right_to_left);
        self.is_reversed = match is_set(values, Property::UnicodeBidi) {
            true => self.is_right_to_left,
            false => self.is_reversed && !self.has_box(),
        };
    }

    fn set_colours(&mut self, values: &Specified<'_>) {
        match values.get(Property::Colour) {
            Some(Value::Colour(Colour::Current) | Value::Inherit) | None => {}
            Some(Value::Colour(Colour::Body)) => self.ink = self.body_ink,
            Some(Value::Colour(colour)) => self.ink = colour,
            Some(_) => self.ink = Colour::BLACK,
        }
        match values.get(Property::Fill) {
            Some(Value::Inherit) | None => {}
            Some(Value::Colour(colour)) => self.fill = colour,
            Some(_) => self.fill = Colour::Current,
        }
        if self.display == Display::Contents {
            return;
        }
        for property in [Property::Opacity, Property::Filter] {
            if let Some(Value::Number(opacity)) = values.get(property) {
                self.opacity *= opacity.clamp(0.0, 1.0);
            }
        }
        for property in [Property::BackgroundColour, Property::BackgroundImage] {
            match values.get(property) {
                Some(Value::Colour(colour)) if is_set(values, Property::BackgroundClip) => {
                    self.has_painted_letters |= colour.over(self.ground, 1.0) != self.ground;
                }
                Some(Value::Colour(colour)) => {
                    self.ground = self.current(colour).over(self.ground, 1.0)
                }
                _ => {}
            }
        }
    }

    fn current(&self, colour: Colour) -> Colour {
        if colour == Colour::Current { self.ink } else { colour }
    }

    fn set_shape(
        &mut self,
        name: &str,
        values: &Specified<'_>,
        position: Position,
        is_flex_item: bool,
    ) {
        use Property::{Float, MarginLeft, MarginRight, PaddingLeft, PaddingRight, Width};
        let is_block = matches!(self.display, Display::Block | Display::Flex | Display::Table);
        let is_positioned = matches!(position, Position::Absolute | Position::Fixed);
        let is_cell = self.display == Display::Table && !matches!(name, "table" | "tbody" | "tr");
        let width = self
            .length(values, Width, 0.0)
            .filter(|&width| width > 0.0 && self.has_box() && !is_cell);
        self.shape = Shape {
            width,
            height: None,
            is_block,
            stands_beside: is_cell
                || is_flex_item
                || self.is_out_of_flow
                || self.display == Display::InlineBlock,
            is_positioned,
        };
        // Floats that have no width of their own touch each other, as the letters of a word do.
        let is_own_line = is_block && (!is_set(values, Float) || values.has_any([Width]));
        self.parts_words = is_own_line
            || [MarginLeft, MarginRight, PaddingLeft, PaddingRight].into_iter().any(|side| {
                self.length(values, side, SCREEN[0])
                    .is_some_and(|gap| gap >= self.font_size / 5.0 && gap > 0.0)
            });
    }

    fn set_place(&mut self, values: &Specified<'_>, position: Position) {
        use Property::*;
        if position == self::Position::Fixed {
            (self.shift, self.is_outside) = ([0.0; 2], false);
        }
        if let Some(Value::Number(zoom)) =
            values.get(Zoom).filter(|&zoom| zoom != Value::Number(0.0))
        {
            self.scale *= zoom.abs();
        }
        if !values.has_any([Position, MarginLeft, MarginTop, Transform, Translate, Scale]) {
            return;
        }
        for (axis, [start, end, margin]) in
            [[Left, Right, MarginLeft], [Top, Bottom, MarginTop]].into_iter().enumerate()
        {
            let length = |property| self.length(values, property, SCREEN[axis]);
            let offset = length(start)
                .or(length(end).map(|end| -end))
                .filter(|_| position != self::Position::Static);
            // A margin above pushes the page down with it, and only a box has one. A table's cell has none.
            let margin =
                length(margin).filter(|&margin| axis == 0 || (margin < 0.0 && self.has_box()));
            self.shift[axis] += offset.unwrap_or(0.0) + margin.unwrap_or(0.0);
        }
        for property in [Transform, Translate, Scale] {
            if let Some(Value::Transform { scale, shift }) =
                values.get(property).filter(|_| self.has_box())
            {
                self.scale *= scale;
                self.shift = [self.shift[0] + shift[0], self.shift[1] + shift[1]];
            }
        }
        if matches!(position, self::Position::Absolute | self::Position::Fixed) {
            let [right, down] = self.shift;
            self.is_outside |= self
                .length(values, Width, SCREEN[0])
                .is_some_and(|width| right < 0.0 && right + width <= 0.0)
                || (position == self::Position::Fixed && (right >= SCREEN[0] || down >= SCREEN[1]));
        }
    }

    fn set_clip(&mut self, values: &Specified<'_>, position: Position, has_overflow: bool) {
        let escapes = match position {
            Position::Absolute => Clip::InFlow,
            Position::Fixed => Clip::AllButFixed,
            _ => Clip::Nothing,
        };
        if self.clip <= escapes {
            self.clip = Clip::Nothing;
        }
        let can_be_sized = self.has_box() && self.display != Display::Table;
        self.skips_content = can_be_sized && is_set(values, Property::ContentVisibility);
        let cuts_overflow =
            is_set(values, Property::OverflowX) || is_set(values, Property::OverflowY);
        if has_overflow && can_be_sized && cuts_overflow {
            let [width, height] = self.room(values);
            self.shape.height = Some(height).filter(|&height| height < f32::MAX);
            if width.min(height) < MIN_LEGIBLE {
                self.clip = self.clip.max(Clip::InFlow);
            }
        }
        if self.clip == Clip::InFlow && position != Position::Static {
            self.clip = Clip::AllButFixed;
        }
        if is_set(values, Property::ClipPath)
            || (escapes != Clip::Nothing && is_set(values, Property::Clip))
        {
            self.clip = Clip::All;
        }
    }

    /// The most that its box can be wide and high.
    fn room(&self, values: &Specified<'_>) -> [f32; 2] {
        use Property::*;
        let side = |[size, least, most]: [Property; 3], natural: f32| {
            // A share of a height that is not set is no limit, so only widths take percentages.
            let length = |property| match size {
                Width => self.length(values, property, SCREEN[0]),
                _ => self
                    .length(values, property, 0.0)
                    .filter(|&fixed| Some(fixed) == self.length(values, property, 1.0)),
            };
            length(size)
                .unwrap_or(natural)
                .min(length(most).unwrap_or(f32::MAX))
                .max(length(least).unwrap_or(0.0))
        };
        let height = side(
            [Height, MinHeight, MaxHeight],
            if self.line_height < MIN_LEGIBLE && self.font_size >= MIN_LEGIBLE {
                0.0
            } else {
                f32::MAX
            },
        );
        let padding = self.length(values, PaddingBottom, SCREEN[0]).unwrap_or(0.0);
        [side([Width, MinWidth, MaxWidth], f32::MAX), height + padding]
    }

    /// The size of letter from which the room that its text takes can be reckoned.
    pub fn size_in_flow(&self) -> f32 {
        self.font_size.min(self.line_height)
    }

    /// Whether its box is out of sight, with any pictures in it.
    pub fn is_out_of_sight(&self) -> bool {
        self.is_away(0.0) || !self.is_visible || self.opacity * 255.0 < f32::from(MIN_CONTRAST)
    }

    /// Whether it is not drawn, is cut off, or is off the page once it is moved this much more to the right.
    fn is_away(&self, indent: f32) -> bool {
        let shift = [self.shift[0] + indent, self.shift[1]];
        self.skips_content
            || self.clip != Clip::Nothing
            || self.is_outside
            || (0..2).any(|axis| shift[axis] <= -FAR_BEFORE[axis] || shift[axis] >= FAR_AFTER[axis])
    }

    /// How the text directly inside it looks.
    pub fn sight(&self) -> Sight {
        if self.is_away(self.indent) || self.font_size * self.scale < MIN_LEGIBLE {
            Sight::Gone
        } else if self.is_out_of_sight() || self.blends_in() {
            if self.is_out_of_flow { Sight::Gone } else { Sight::Blank }
        } else if self.is_reversed {
            Sight::Reversed
        } else {
            Sight::Seen
        }
    }

    fn blends_in(&self) -> bool {
        let ink = self.current(self.fill);
        let is_faint = match (ink, ink.over(self.ground, self.opacity), self.ground) {
            (Colour::Plain([.., opacity]), ..) if opacity < MIN_CONTRAST => true,
            (_, Colour::Plain(drawn), Colour::Plain(ground)) => drawn
                .iter()
                .zip(ground)
                .all(|(drawn, ground)| drawn.abs_diff(ground) < MIN_CONTRAST),
            _ => false,
        };
        is_faint && !self.has_shadow && !self.has_stroke && !self.has_painted_letters
    }
}

#[inline]
fn is_set(values: &Specified<'_>, property: Property) -> bool {
    matches!(values.get(property), Some(Value::Flag(true)))
}
