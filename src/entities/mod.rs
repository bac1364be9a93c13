//! Names, organisations and places in text.
