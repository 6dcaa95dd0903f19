//! Parts of a memo: the numbers that are kept of a forecast until its outcome comes.

use bytemuck::Pod;

use crate::Result;
use crate::error::intact;

#[inline(always)]
pub(crate) fn note<T: Pod>(memo: &mut Vec<f64>, part: T) {
    memo.extend_from_slice(bytemuck::cast_slice(&[part]));
}

/// Takes the next part that [`note`] wrote.
#[inline(always)]
pub(crate) fn recall<T: Pod>(memo: &mut &[f64]) -> Result<T> {
    let size = size_of::<T>() / size_of::<f64>();
    intact(memo.len() >= size, "waiting row")?;
    let (part, rest) = memo.split_at(size);
    *memo = rest;
    Ok(bytemuck::cast_slice(part)[0])
}

/// The same for a part that a memo may end without.
#[inline(always)]
pub(crate) fn recall_any<T: Pod>(memo: &mut &[f64]) -> Result<Option<T>> {
    if memo.is_empty() { Ok(None) } else { recall(memo).map(Some) }
}
