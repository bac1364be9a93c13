//! Where each field's tokens lie among the rows of a model's tables.

use std::ops::Range;

use mailweir_features::Field;

pub(crate) const FIELD_COUNT: usize = Field::ALL.len();

/// Where each field's rows start. The components' rows follow the last field's.
const STARTS: [usize; FIELD_COUNT + 1] = {
    let (mut starts, mut field) = ([0; FIELD_COUNT + 1], 0);
    while field < FIELD_COUNT {
        starts[field + 1] = starts[field] + Field::ALL[field].size();
        field += 1;
    }
    starts
};

/// How many rows the fields have together.
pub(crate) const FIELD_ROWS: usize = STARTS[FIELD_COUNT];

pub(crate) fn rows_of(field: Field) -> Range<usize> {
    STARTS[field as usize]..STARTS[field as usize + 1]
}
