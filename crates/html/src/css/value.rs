//! The properties that decide whether text can be seen, and their values.

use super::{Colour, Length};

/// A longhand property. Each says which [`Value`] it takes, beside those that all take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Property {
    Display,
    Position,
    /// A flag for a box that floats.
    Float,
    /// A flag for `visible`.
    Visibility,
    /// A flag for `hidden`.
    ContentVisibility,
    /// A number.
    Opacity,
    /// A number: the opacity that the filters leave.
    Filter,
    /// A length.
    FontSize,
    /// A length.
    LineHeight,
    Colour,
    /// A colour that replaces the text's.
    Fill,
    /// A flag for a shadow, and likewise for an outline. Either shows text of any colour.
    TextShadow,
    TextStroke,
    BackgroundColour,
    /// A colour.
    BackgroundImage,
    /// A flag for a background that is painted in the text's letters.
    BackgroundClip,
    // Lengths.
    Width,
    MinWidth,
    MaxWidth,
    Height,
    MinHeight,
    MaxHeight,
    PaddingRight,
    PaddingBottom,
    PaddingLeft,
    Left,
    Top,
    Right,
    Bottom,
    MarginLeft,
    MarginTop,
    MarginRight,
    TextIndent,
    /// A flag for a box that cuts off what overflows it, in either direction.
    OverflowX,
    OverflowY,
    /// A flag for a `clip` that leaves nothing, and likewise for a `clip-path`.
    Clip,
    ClipPath,
    // Transforms.
    Transform,
    Translate,
    Scale,
    /// A number.
    Zoom,
    /// A flag for right to left.
    Direction,
    /// A flag for an override of the letters' own direction.
    UnicodeBidi,
}

impl Property {
    pub const COUNT: usize = Self::UnicodeBidi as usize + 1;

    pub fn is_inherited(self) -> bool {
        use Property::*;
        matches!(
            self,
            Visibility
                | FontSize
                | LineHeight
                | Colour
                | Fill
                | TextShadow
                | TextStroke
                | TextIndent
                | Direction
        )
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Value {
    Inherit,
    /// Also `auto`, `none` and `normal`, where they are the initial value.
    Initial,
    /// The browser's own value for the element.
    Revert,
    Flag(bool),
    Number(f32),
    Length(Length),
    Colour(Colour),
    Display(Display),
    Position(Position),
    /// The smaller of its two scales, and how many pixels it moves to the right and down.
    Transform {
        scale: f32,
        shift: [f32; 2],
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Display {
    None,
    Contents,
    Inline,
    /// A box within a line.
    InlineBlock,
    Block,
    /// A flex or grid container, whose children are all blocks.
    Flex,
    /// A table or a part of one. It grows to hold its content.
    Table,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Position {
    Static,
    Relative,
    Absolute,
    Fixed,
}
