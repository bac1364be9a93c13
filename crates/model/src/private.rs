//! Each mailbox's own block of weights, so that one person's newsletter can be another's spam.
//!
//! All mailboxes share one table, in which a token's place is hashed with the mailbox. Its size
//! does not grow with the number of mailboxes.

use super::Owner;
use mailweir_features::Field;
use mailweir_learning::counts::Bags;
use mailweir_learning::slab::Slab;

const BITS: u32 = 20;
/// The fields that say which sender and which mailing a message is, with their shares of the kernel.
const FIELDS: [(Field, f32); 4] =
    [(Field::Sender, 0.16), (Field::Subject, 0.03), (Field::Links, 0.04), (Field::Words, 0.07)];

pub(super) struct Private(pub Slab<f32>);

/// For each field: its tokens, their common value, and where a token's weight is.
fn features(
    tokens: &Bags,
    owner: Option<Owner>,
) -> impl Iterator<Item = (Field, &[u32], f32, impl Fn(u32) -> usize)> {
    owner.into_iter().flat_map(move |Owner(owner)| {
        FIELDS.into_iter().map(move |(field, share)| {
            let present = tokens.get(field as usize).tokens;
            let salt = owner.rotate_left(8 * field as u32);
            let place = move |token: u32| {
                ((u64::from(token) ^ salt).wrapping_mul(owner | 1) >> (64 - BITS)) as usize
            };
            (field, present, (share / (present.len() + 4) as f32).sqrt(), place)
        })
    })
}

impl Private {
    pub const SIZE: usize = 1 << BITS;

    pub fn new() -> Self {
        Self(Slab::zeroed(Self::SIZE))
    }

    pub fn margin(&self, tokens: &Bags, owner: Option<Owner>) -> f32 {
        let weights = &*self.0;
        features(tokens, owner)
            .map(|(_, present, value, place)| {
                value * present.iter().map(|&token| weights[place(token)]).sum::<f32>()
            })
            .sum()
    }

    /// Each token's part of the margin.
    pub fn parts(
        &self,
        tokens: &Bags,
        owner: Option<Owner>,
    ) -> impl Iterator<Item = (Field, u32, f32)> {
        features(tokens, owner).flat_map(move |(field, present, value, place)| {
            present.iter().map(move |&token| (field, token, value * self.0[place(token)]))
        })
    }

    pub fn add(&mut self, tokens: &Bags, owner: Option<Owner>, delta: f32) {
        let weights = &mut *self.0;
        for (_, present, value, place) in features(tokens, owner) {
            present.iter().for_each(|&token| weights[place(token)] += delta * value);
        }
    }

    pub fn norm(tokens: &Bags, owner: Option<Owner>) -> f32 {
        features(tokens, owner)
            .map(|(_, present, value, _)| value * value * present.len() as f32)
            .sum()
    }
}
