//! The saved format: magic bytes, a version, the payload and a checksum. See docs/saved-format.md.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::ensure;
use crate::{Error, Result};

const MAGIC: &[u8; 8] = b"WAKEFUL\0";
pub const VERSION: u32 = 1;

/// Wraps a model's description and its numeric state.
pub fn seal(description: &str, state: &[u8]) -> Vec<u8> {
    let length = (description.len() as u64).to_le_bytes();
    let mut bytes =
        [MAGIC, &VERSION.to_le_bytes()[..], &length, description.as_bytes(), state].concat();
    append_checksum(&mut bytes);
    bytes
}

pub fn append_checksum(bytes: &mut Vec<u8>) {
    bytes.extend(crc32fast::hash(bytes).to_le_bytes());
}

/// The inverse of [`seal`].
pub fn open(bytes: &[u8]) -> Result<(&str, &[u8])> {
    let damaged = |what: &str| Error::Damaged(what.into());
    let cut_short = || damaged("it is cut short");
    ensure!(bytes.starts_with(MAGIC), "this is not a saved wakeful model");
    let (body, checksum) = bytes.split_last_chunk().ok_or_else(cut_short)?;
    let (version, rest) =
        body.get(MAGIC.len()..).and_then(<[u8]>::split_first_chunk).ok_or_else(cut_short)?;
    if crc32fast::hash(body) != u32::from_le_bytes(*checksum) {
        return Err(damaged("its checksum does not match"));
    }
    let version = u32::from_le_bytes(*version);
    ensure!(
        version == VERSION,
        "the model has format version {version} and this wakeful reads {VERSION}: upgrade wakeful"
    );
    let (length, rest) = rest.split_first_chunk().ok_or_else(cut_short)?;
    let length = usize::try_from(u64::from_le_bytes(*length)).map_err(|_| cut_short())?;
    let (description, state) = rest.split_at_checked(length).ok_or_else(cut_short)?;
    Ok((str::from_utf8(description).map_err(|_| damaged("its description is not text"))?, state))
}

/// Numeric state that can be saved. postcard has no schema: a change to the fields of any saved
/// type needs a new [`VERSION`] and a migration.
pub trait Saved: Serialize + DeserializeOwned {
    /// Checks everything that the arithmetic relies on not to panic or hang.
    fn check(&self) -> Result<()>;

    fn to_bytes(&self) -> Result<Vec<u8>> {
        postcard::to_stdvec(self).map_err(|cause| Error::Invalid(cause.to_string()))
    }

    fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let (model, rest): (Self, _) =
            postcard::take_from_bytes(bytes).map_err(|cause| Error::Damaged(cause.to_string()))?;
        crate::error::intact(rest.is_empty(), "length")?;
        model.check()?;
        Ok(model)
    }
}

/// A counter saved in eight bytes, so that a model's size does not grow with it.
#[derive(Clone, Copy, Debug, Default, Serialize, serde::Deserialize)]
pub(crate) struct Count(#[serde(with = "postcard::fixint::le")] pub u64);

impl Count {
    #[inline(always)]
    pub fn plus(self, steps: u64) -> u64 {
        self.0.saturating_add(steps)
    }

    #[inline(always)]
    pub fn advance(&mut self) {
        self.0 = self.plus(1);
    }
}
