//! Decrypts a PDF whose user password is empty, as any viewer does unasked (ISO 32000-2, 7.6.4).

use std::borrow::Cow;

use aes::cipher::{BlockCipherDecrypt, BlockCipherEncrypt, KeyInit};
use aes::{Aes128, Aes256};
use md5::{Digest, Md5};
use sha2::{Sha256, Sha384, Sha512};

use super::file::File;
use super::value::{Id, Value};
use crate::Allowance;

/// What a short password is filled up with, and so all of an empty one.
const PADDING: &[u8; 32] = b"\x28\xbf\x4e\x5e\x4e\x75\x8a\x41\x64\x00\x4e\x56\xff\xfa\x01\x08\
    \x2e\x2e\x00\xb6\xd0\x68\x3e\x80\x2f\x0c\xa9\xfe\x64\x53\x69\x7a";
/// The work of deriving a file's key, and of setting up the cipher for one object.
const FILE_KEY_WORK: usize = 128 << 10;
const OBJECT_KEY_WORK: usize = 128;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Cipher {
    None,
    Rc4,
    Aes128,
    Aes256,
}

pub(super) struct Crypt {
    key: Vec<u8>,
    strings: Cipher,
    streams: Cipher,
}

impl Crypt {
    /// Returns nothing if the file needs a password or a certificate.
    pub fn open(file: &File<'_>, encrypt: &Value) -> Option<Self> {
        file.allowance.spend(FILE_KEY_WORK)?;
        let (version, revision) = (file.get(encrypt, "V").size()?, file.get(encrypt, "R").size()?);
        let cipher = |key: &str| {
            let filter = file.get(&file.get(encrypt, "CF"), file.get(encrypt, key).bytes());
            match file.get(&filter, "CFM").bytes() {
                _ if version < 4 => Cipher::Rc4,
                b"V2" => Cipher::Rc4,
                b"AESV2" => Cipher::Aes128,
                b"AESV3" => Cipher::Aes256,
                _ => Cipher::None,
            }
        };
        let key = match revision {
            ..5 => md5_key(file, encrypt, version, revision)?,
            _ => {
                sha_key(file.get(encrypt, "U").bytes(), file.get(encrypt, "UE").bytes(), revision)?
            }
        };
        Some(Self { key, strings: cipher("StrF"), streams: cipher("StmF") })
    }

    pub fn string(&self, id: Id, bytes: &[u8], allowance: &Allowance) -> Vec<u8> {
        self.decrypt(self.strings, id, bytes, allowance).unwrap_or_default().into_owned()
    }

    pub fn stream<'a>(
        &self,
        id: Id,
        bytes: &'a [u8],
        allowance: &Allowance,
    ) -> Option<Cow<'a, [u8]>> {
        allowance.hold(bytes.len())?;
        self.decrypt(self.streams, id, bytes, allowance)
    }

    /// Algorithms 1 and 1.A.
    fn decrypt<'a>(
        &self,
        cipher: Cipher,
        (number, generation): Id,
        bytes: &'a [u8],
        allowance: &Allowance,
    ) -> Option<Cow<'a, [u8]>> {
        allowance.spend(OBJECT_KEY_WORK + bytes.len())?;
        let salt: &[u8] = if cipher == Cipher::Aes128 { b"sAlT" } else { b"" };
        let seed =
            [&self.key, &number.to_le_bytes()[..3], &generation.to_le_bytes(), salt].concat();
        let key = &Md5::digest(seed)[..(self.key.len() + 5).min(16)];
        let mut plain = match cipher {
            Cipher::None => return Some(bytes.into()),
            Cipher::Rc4 => return Some(rc4(key, bytes).into()),
            Cipher::Aes128 => {
                let aes = Aes128::new_from_slice(key).ok()?;
                unchain(bytes, |block| aes.decrypt_block(block.into()))
            }
            Cipher::Aes256 => {
                let aes = Aes256::new_from_slice(&self.key).ok()?;
                unchain(bytes, |block| aes.decrypt_block(block.into()))
            }
        };
        let padding = plain.last().map_or(0, |&length| usize::from(length).min(16));
        plain.truncate(plain.len() - padding);
        Some(plain.into())
    }
}

/// Algorithms 2 and 4 to 6: the key of revisions 2 to 4, if the empty password is the user's.
fn md5_key(file: &File<'_>, encrypt: &Value, version: usize, revision: usize) -> Option<Vec<u8>> {
    let length = match version {
        ..2 => 5,
        4 => 16,
        _ => (file.get(encrypt, "Length").size().unwrap_or(40) / 8).clamp(5, 16),
    };
    let ids = file.get(&file.table.trailer, "ID");
    let id = ids.items().first().map_or(&[][..], Value::bytes);
    let permissions = (file.get(encrypt, "P").number()? as i64 as u32).to_le_bytes();
    let has_plain_metadata = matches!(file.get(encrypt, "EncryptMetadata"), Value::Boolean(false));
    let marker: &[u8] = if revision == 4 && has_plain_metadata { &[0xff; 4] } else { &[] };
    let owner = file.get(encrypt, "O");
    let mut hash =
        Md5::digest([PADDING, owner.bytes().get(..32)?, &permissions, id, marker].concat());
    for _ in 0..if revision > 2 { 50 } else { 0 } {
        hash = Md5::digest(&hash[..length]);
    }
    let key = &hash[..length];
    let expected = match revision {
        ..3 => rc4(key, PADDING),
        _ => (0..20).fold(Md5::digest([PADDING, id].concat()).to_vec(), |bytes, round| {
            rc4(&Vec::from_iter(key.iter().map(|byte| byte ^ round)), &bytes)
        }),
    };
    file.get(encrypt, "U").bytes().starts_with(&expected).then(|| key.into())
}

/// Algorithm 2.A: the same for revisions 5 and 6.
fn sha_key(user: &[u8], encrypted_key: &[u8], revision: usize) -> Option<Vec<u8>> {
    let hash =
        |salt: &[u8]| if revision == 5 { Sha256::digest(salt).to_vec() } else { stretched(salt) };
    (hash(user.get(32..40)?) == user[..32]).then_some(())?;
    let aes = Aes256::new_from_slice(&hash(user.get(40..48)?)).ok()?;
    let chained = [&[0; 16], encrypted_key.get(..32)?].concat();
    Some(unchain(&chained, |block| aes.decrypt_block(block.into())))
}

/// Algorithm 2.B for the empty password. It ends after 287 rounds at the latest.
fn stretched(salt: &[u8]) -> Vec<u8> {
    let mut hash = Sha256::digest(salt).to_vec();
    for round in 1.. {
        let ([key, start, ..], mut bytes) = (hash.as_chunks::<16>().0, hash.repeat(64)) else {
            break;
        };
        let (aes, mut last) = (Aes128::new(key.into()), *start);
        for block in bytes.as_chunks_mut::<16>().0 {
            block.iter_mut().zip(last).for_each(|(byte, before)| *byte ^= before);
            aes.encrypt_block(block.into());
            last = *block;
        }
        hash = match bytes[..16].iter().map(|&byte| usize::from(byte)).sum::<usize>() % 3 {
            0 => Sha256::digest(&bytes).to_vec(),
            1 => Sha384::digest(&bytes).to_vec(),
            _ => Sha512::digest(&bytes).to_vec(),
        };
        if round >= 64 && usize::from(last[15]) + 32 <= round {
            break;
        }
    }
    hash.truncate(32);
    hash
}

/// Decrypts chained blocks, of which the first is the initialisation vector.
fn unchain(bytes: &[u8], decrypt: impl Fn(&mut [u8; 16])) -> Vec<u8> {
    let mut plain = Vec::with_capacity(bytes.len());
    for &[before, mut block] in bytes.as_chunks::<16>().0.array_windows() {
        decrypt(&mut block);
        plain.extend(block.iter().zip(before).map(|(byte, before)| byte ^ before));
    }
    plain
}

fn rc4(key: &[u8], bytes: &[u8]) -> Vec<u8> {
    let mut state: [u8; 256] = std::array::from_fn(|at| at as u8);
    let mut other = 0;
    for (at, &byte) in (0..256).zip(key.iter().cycle()) {
        other = (other + usize::from(state[at]) + usize::from(byte)) % 256;
        state.swap(at, other);
    }
    other = 0;
    let stream = (1..).map(|at| {
        other = (other + usize::from(state[at % 256])) % 256;
        state.swap(at % 256, other);
        state[usize::from(state[at % 256].wrapping_add(state[other]))]
    });
    bytes.iter().zip(stream).map(|(byte, mask)| byte ^ mask).collect()
}
