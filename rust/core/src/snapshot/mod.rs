//! Saving: a container of named sections, and state with named fields. See docs/saved-format.md.

mod container;
pub(crate) mod format1;
pub(crate) mod packed;

use std::io::{Read, Write};

use ciborium_ll::{Decoder, Header};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::error::intact;
use crate::{Error, Result};
pub use container::{Section, VERSION, append_checksum, open, seal};

/// Numeric state, saved as CBOR. A new field needs only `#[serde(default)]`.
pub trait Saved: Serialize + DeserializeOwned {
    /// Checks everything that the arithmetic relies on not to panic or hang.
    fn check(&self) -> Result<()>;

    /// Fills in what an earlier release did not save, where a default is not enough.
    fn renew(&mut self) {}

    fn to_bytes(&self) -> Result<Vec<u8>> {
        encode(self).map(|bytes| with_whole_doubles(&bytes))
    }

    /// Needs no second copy of the model, but writes a size that follows its values.
    fn write_to(&self, writer: impl Write) -> Result<()> {
        encode_to(self, writer)
    }

    fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Self::read_from(bytes)
    }

    fn read_from(reader: impl Read) -> Result<Self> {
        let mut model: Self = decode(reader)?;
        model.renew();
        model.check()?;
        Ok(model)
    }
}

fn encode(value: &impl Serialize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    encode_to(value, &mut bytes).map(|()| bytes)
}

fn encode_to(value: &impl Serialize, writer: impl Write) -> Result<()> {
    ciborium::into_writer(value, writer).map_err(|cause| Error::Invalid(cause.to_string()))
}

/// ciborium shortens the doubles that it can, which would make a model's size follow its values.
fn with_whole_doubles(mut cbor: &[u8]) -> Vec<u8> {
    const DOUBLE: u8 = 0xfb;
    let mut bytes = Vec::with_capacity(cbor.len());
    loop {
        let mut decoder = Decoder::from(cbor);
        let Ok(header) = decoder.pull() else { return bytes };
        let content =
            if let Header::Bytes(size) | Header::Text(size) = header { size } else { None };
        let (item, rest) = cbor.split_at(decoder.offset() + content.unwrap_or(0));
        match header {
            Header::Float(value) => bytes.extend([DOUBLE].into_iter().chain(value.to_be_bytes())),
            _ => bytes.extend_from_slice(item),
        }
        cbor = rest;
    }
}

fn decode<T: DeserializeOwned>(mut reader: impl Read) -> Result<T> {
    let value =
        ciborium::from_reader(&mut reader).map_err(|cause| Error::Damaged(cause.to_string()))?;
    intact(reader.read(&mut [0]).is_ok_and(|more| more == 0), "length")?;
    Ok(value)
}

/// Today's type for a part of an old file, matched by the names of its fields.
pub(crate) fn renewed<T: DeserializeOwned>(old: &impl Serialize) -> Result<T> {
    decode(&encode(old)?[..])
}

/// A learner's state of format 1, in today's format.
pub fn upgrade_learner(bytes: &[u8]) -> Result<Vec<u8>> {
    encode(&format1::read::<format1::Learner>(bytes)?)
}

/// A counter saved in eight bytes, so that a model's size does not grow with it.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Count(#[serde(with = "packed::one")] pub u64);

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
