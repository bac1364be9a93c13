//! The index of the mail that the store keeps a reading of.
