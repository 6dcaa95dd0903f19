//! The file: magic bytes, a version, named sections and a checksum.

use crate::error::ensure;
use crate::{Error, Result};

const MAGIC: &[u8; 8] = b"WAKEFUL\0";
pub const VERSION: u32 = 2;

/// Its name, the version of its layout, and its content.
pub type Section<'a> = (&'a str, u32, &'a [u8]);

pub fn seal(sections: &[Section]) -> Vec<u8> {
    let mut bytes = [MAGIC, &VERSION.to_le_bytes()[..]].concat();
    let put = |bytes: &mut Vec<u8>, part: &[u8]| {
        bytes.extend((part.len() as u64).to_le_bytes());
        bytes.extend_from_slice(part);
    };
    for (name, version, content) in sections {
        put(&mut bytes, name.as_bytes());
        bytes.extend(version.to_le_bytes());
        put(&mut bytes, content);
    }
    append_checksum(&mut bytes);
    bytes
}

pub fn append_checksum(bytes: &mut Vec<u8>) {
    bytes.extend(crc32fast::hash(bytes).to_le_bytes());
}

/// The inverse of [`seal`]. A file of format 1 gives "description" and "state", at version 1.
pub fn open(bytes: &[u8]) -> Result<Vec<Section<'_>>> {
    ensure!(bytes.starts_with(MAGIC), "this is not a saved wakeful model");
    let (body, checksum) = bytes.split_last_chunk().ok_or_else(cut_short)?;
    let mut rest = body.get(MAGIC.len()..).ok_or_else(cut_short)?;
    let version = u32::from_le_bytes(take(&mut rest)?);
    if crc32fast::hash(body) != u32::from_le_bytes(*checksum) {
        return Err(Error::Damaged("its checksum does not match".into()));
    }
    ensure!(
        (1..=VERSION).contains(&version),
        "the model has format version {version} and this wakeful reads {VERSION}: upgrade wakeful"
    );
    if version == 1 {
        let description = take_counted(&mut rest)?;
        return Ok(vec![("description", 1, description), ("state", 1, rest)]);
    }
    let mut sections = Vec::new();
    while !rest.is_empty() {
        let name = str::from_utf8(take_counted(&mut rest)?)
            .map_err(|_| Error::Damaged("a section's name is not text".into()))?;
        sections.push((name, u32::from_le_bytes(take(&mut rest)?), take_counted(&mut rest)?));
    }
    Ok(sections)
}

fn cut_short() -> Error {
    Error::Damaged("it is cut short".into())
}

fn take<const N: usize>(rest: &mut &[u8]) -> Result<[u8; N]> {
    let (front, back) = rest.split_first_chunk().ok_or_else(cut_short)?;
    *rest = back;
    Ok(*front)
}

fn take_counted<'a>(rest: &mut &'a [u8]) -> Result<&'a [u8]> {
    let length = usize::try_from(u64::from_le_bytes(take(rest)?)).map_err(|_| cut_short())?;
    rest.split_off(..length).ok_or_else(cut_short)
}
