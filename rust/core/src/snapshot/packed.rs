//! Numbers saved as raw little-endian bytes, for `#[serde(with = "packed")]` on a vector.
//!
//! That is many times quicker than one item for each number, and its size is fixed.

use bytemuck::Pod;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serializer};
use serde_bytes::ByteBuf;

const _: () = assert!(cfg!(target_endian = "little"));

pub fn serialize<T: Pod, S: Serializer>(values: &[T], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_bytes(bytemuck::cast_slice(values))
}

pub fn deserialize<'de, T: Pod, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<T>, D::Error> {
    let bytes = ByteBuf::deserialize(deserializer)?;
    if !bytes.len().is_multiple_of(size_of::<T>()) {
        return Err(D::Error::custom("a column of numbers is cut short"));
    }
    // With room to grow a little, a large column need not move when it does.
    let count = bytes.len() / size_of::<T>();
    let mut values = Vec::with_capacity(count + count / 4);
    values.extend(bytes.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned::<T>));
    Ok(values)
}

/// The same for a single value.
pub mod one {
    use super::*;

    pub fn serialize<T: Pod, S: Serializer>(value: &T, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(bytemuck::bytes_of(value))
    }

    pub fn deserialize<'de, T: Pod, D: Deserializer<'de>>(deserializer: D) -> Result<T, D::Error> {
        bytemuck::try_pod_read_unaligned(&ByteBuf::deserialize(deserializer)?)
            .map_err(|_| D::Error::custom("a number has the wrong size"))
    }
}
