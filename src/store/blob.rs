//! How values are kept in blobs: a version, and then MessagePack with named fields.
//!
//! A stored type may gain a field that has `#[serde(default)]`, or a variant, with no other change.
//! A renamed field or variant needs `#[serde(alias = "old_name")]`. A blob without a version is 0.1.0's.

use std::cell::RefCell;

use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::format_1;
use crate::features::ParsedMessage;
use crate::lessons::{Flags, Record, Role};
use crate::message::OldIdentity;

/// The version follows these bytes. No blob of 0.1.0 begins so: postcard writes no number with a
/// needless zero byte, and its parsed messages begin with zstd's own mark.
const MARK: [u8; 2] = [0x80, 0];
const VERSION: u8 = 2;
const HEADER: [u8; 3] = [MARK[0], MARK[1], VERSION];
/// No parsed message reaches this size, not even a report with all the messages that are read of it.
const MAX_PARSED_BYTES: usize = 32 << 20;

/// A type that the store keeps in a blob.
pub(super) trait Blob: Serialize + DeserializeOwned {
    /// Reads what 0.1.0 wrote. A type that came later has no such blobs.
    fn from_format_1(_: &[u8]) -> Result<Self> {
        bail!("it has no version")
    }
}

/// Converts a type of `format_1` into today's, by matching the names of their fields.
fn upgraded<T: DeserializeOwned>(old: impl Serialize, size: usize) -> Result<T> {
    let mut named = Vec::with_capacity(size + 1024);
    rmp_serde::encode::write_named(&mut named, &old)?;
    Ok(rmp_serde::from_slice(&named)?)
}

impl Blob for Record {
    fn from_format_1(bytes: &[u8]) -> Result<Self> {
        upgraded(postcard::from_bytes::<format_1::Record>(bytes)?, bytes.len())
    }
}

impl Blob for Flags {
    fn from_format_1(bytes: &[u8]) -> Result<Self> {
        upgraded(postcard::from_bytes::<format_1::Flags>(bytes)?, bytes.len())
    }
}

impl Blob for Role {
    fn from_format_1(bytes: &[u8]) -> Result<Self> {
        upgraded(postcard::from_bytes::<format_1::Role>(bytes)?, bytes.len())
    }
}

/// What follows the version, or nothing for a blob of 0.1.0.
fn payload(bytes: &[u8]) -> Result<Option<&[u8]>> {
    match bytes.strip_prefix(&MARK) {
        Some([VERSION, payload @ ..]) => Ok(Some(payload)),
        Some([version, ..]) => bail!("it has version {version}, which this mailweir does not know"),
        _ => Ok(None),
    }
}

pub(super) fn encode(value: &impl Blob) -> Result<Vec<u8>> {
    let mut bytes = HEADER.to_vec();
    rmp_serde::encode::write_named(&mut bytes, value)?;
    Ok(bytes)
}

pub(super) fn decode<T: Blob>(bytes: &[u8]) -> Result<T> {
    match payload(bytes)? {
        Some(named) => Ok(rmp_serde::from_slice(named)?),
        None => T::from_format_1(bytes),
    }
}

/// A parsed message, compressed.
#[derive(Clone, Debug)]
pub struct PackedMessage(pub(super) Vec<u8>);

thread_local! {
    static COMPRESSOR: RefCell<zstd::bulk::Compressor<'static>> = RefCell::new(zstd::bulk::Compressor::new(1).unwrap_or_default());
    static DECOMPRESSOR: RefCell<zstd::bulk::Decompressor<'static>> = RefCell::default();
}

pub(super) fn decompress(packed: &[u8]) -> Result<Vec<u8>> {
    let size = zstd::zstd_safe::get_frame_content_size(packed).ok().flatten().unwrap_or(0);
    let room = MAX_PARSED_BYTES.min(size as usize);
    Ok(DECOMPRESSOR.with_borrow_mut(|decompressor| decompressor.decompress(packed, room))?)
}

impl PackedMessage {
    /// Compresses a parsed message.
    pub fn new(parsed: &ParsedMessage) -> Result<Self> {
        let plain = rmp_serde::to_vec_named(parsed)?;
        ensure!(
            plain.len() <= MAX_PARSED_BYTES,
            "a parsed message of {} bytes is too large to keep",
            plain.len()
        );
        let packed = COMPRESSOR.with_borrow_mut(|compressor| compressor.compress(&plain))?;
        Ok(Self([&HEADER[..], &packed].concat()))
    }

    /// As it is stored.
    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    /// The parsed message.
    pub fn unpack(&self) -> Result<ParsedMessage> {
        let unpack = || match payload(&self.0)? {
            Some(packed) => Ok(rmp_serde::from_slice(&decompress(packed)?)?),
            None => {
                let plain = decompress(&self.0)?;
                let old: format_1::Reading<'_> = postcard::from_bytes(&plain)?;
                let mut parsed: ParsedMessage = upgraded(&old, plain.len())?;
                let message = &mut parsed.message;
                let OldIdentity { fingerprint, delivery, .. } =
                    OldIdentity::of(&message.headers, &message.text);
                message.identity.digest =
                    old.message.digest(OldIdentity::covered(&message.headers));
                (message.identity.fingerprint, message.identity.delivery) = (fingerprint, delivery);
                anyhow::Ok(parsed)
            }
        };
        unpack().context("a message in the store is damaged")
    }
}
