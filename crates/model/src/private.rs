//! Each mailbox's own block of weights, so that one person's newsletter can be another's spam.
//!
//! All mailboxes share one table, in which a token's place is hashed with the mailbox. Its size
//! does not grow with the number of mailboxes.

use mailweir_features::Field;
use mailweir_learning::counts::Bags;
use mailweir_learning::slab::Slab;

use crate::lesson::Owner;
use crate::tuning::Tuning;

const BITS: u32 = 20;

/// The weights of all mailboxes' blocks.
pub(crate) struct Private(pub Slab<f32>);

/// A message as one mailbox's block sees it. Without a mailbox it is empty.
#[derive(Clone, Copy)]
pub(crate) struct PrivateVector<'a> {
    pub tokens: &'a Bags,
    pub owner: Option<Owner>,
    pub tuning: &'a Tuning,
}

impl<'a> PrivateVector<'a> {
    /// For each field: its tokens, their common value, and where a token's weight is.
    fn fields(self) -> impl Iterator<Item = (Field, &'a [u32], f32, impl Fn(u32) -> usize)> {
        let Self { tokens, owner, tuning } = self;
        owner.into_iter().flat_map(move |Owner(owner)| {
            let used = Field::ALL.into_iter().filter(|&field| tuning[field].private_share > 0.0);
            used.map(move |field| {
                let present = tokens.get(field as usize).tokens;
                let salt = owner.rotate_left(8 * field as u32);
                let place = move |token: u32| {
                    ((u64::from(token) ^ salt).wrapping_mul(owner | 1) >> (64 - BITS)) as usize
                };
                let size = present.len() as f32 + tuning.kernel.private_damping;
                (field, present, (tuning[field].private_share / size).sqrt(), place)
            })
        })
    }

    pub fn norm(self) -> f32 {
        self.fields().map(|(_, present, value, _)| value * value * present.len() as f32).sum()
    }
}

impl Private {
    pub const SIZE: usize = 1 << BITS;

    pub fn new() -> Self {
        Self(Slab::zeroed(Self::SIZE))
    }

    pub fn margin(&self, x: PrivateVector<'_>) -> f32 {
        self.margins(x).map(|(_, margin)| margin).sum()
    }

    /// Each field's part of the margin.
    pub fn margins(&self, x: PrivateVector<'_>) -> impl Iterator<Item = (Field, f32)> {
        let weights = &*self.0;
        x.fields().map(move |(field, present, value, place)| {
            (field, value * present.iter().map(|&token| weights[place(token)]).sum::<f32>())
        })
    }

    /// Each token's part of the margin.
    pub fn parts(&self, x: PrivateVector<'_>) -> impl Iterator<Item = (Field, u32, f32)> {
        x.fields().flat_map(move |(field, present, value, place)| {
            present.iter().map(move |&token| (field, token, value * self.0[place(token)]))
        })
    }

    pub fn add(&mut self, x: PrivateVector<'_>, delta: f32) {
        let weights = &mut *self.0;
        for (_, present, value, place) in x.fields() {
            present.iter().for_each(|&token| weights[place(token)] += delta * value);
        }
    }
}
