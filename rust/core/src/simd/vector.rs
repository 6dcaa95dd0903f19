//! A row of doubles, aligned and padded for whole-register access.

use std::ops::{Deref, DerefMut, Range};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::*;
use crate::snapshot::packed;

#[derive(Clone, Copy, Debug, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
pub(crate) struct Chunk(pub [f64; WIDTH]);

/// Where a vector's chunks are. A kernel that is compiled for an array has no loop over them, and
/// no check of their bounds: with few experts those are most of its work.
pub(crate) trait Storage:
    AsRef<[Chunk]> + AsMut<[Chunk]> + Clone + Default + Send + Sync + 'static
{
    /// The most entries, if there is a limit.
    const CAPACITY: Option<usize>;

    /// Makes room for `len` entries. New ones are 0.
    fn make_room(&mut self, len: usize);
}

pub(crate) type Many = Vec<Chunk>;

impl<const N: usize> Storage for [Chunk; N]
where
    Self: Default,
{
    const CAPACITY: Option<usize> = Some(N * WIDTH);

    #[inline(always)]
    fn make_room(&mut self, _: usize) {}
}

impl Storage for Many {
    const CAPACITY: Option<usize> = None;

    #[inline(always)]
    fn make_room(&mut self, len: usize) {
        self.resize(len.div_ceil(WIDTH), Chunk::default());
    }
}

/// `with_storage!(len, C => body)` runs `body` with `C` an array that just holds `Some` so many
/// entries, if they are few, and otherwise with [`Many`].
macro_rules! with_storage {
    ($len:expr, $storage:ident => $body:expr) => {
        $crate::simd::with_storage!($len, $storage => $body, 1 2 3)
    };
    ($len:expr, $storage:ident => $body:expr, $($chunks:literal)*) => {
        match $len.map(|len: usize| len.div_ceil($crate::simd::WIDTH)) {
            $(Some($chunks) => {
                type $storage = [$crate::simd::Chunk; $chunks];
                $body
            })*
            _ => {
                type $storage = $crate::simd::Many;
                $body
            }
        }
    };
}
pub(crate) use with_storage;

/// Dereferences to its real entries. The padding starts as 0, and kernels keep it so.
#[derive(Clone, Debug, Default)]
pub(crate) struct Padded<C> {
    chunks: C,
    len: usize,
}

pub(crate) type Vector = Padded<Many>;

impl<C: Storage> Padded<C> {
    pub fn zeros(len: usize) -> Self {
        let mut chunks = C::default();
        chunks.make_room(len);
        Self { chunks, len }
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn filled(len: usize, value: f64) -> Self {
        let mut vector = Self::zeros(len);
        vector.fill(value);
        vector
    }

    /// The indices that [`Self::get`] and [`Self::set`] take.
    #[inline(always)]
    pub fn chunks(&self) -> Range<usize> {
        0..self.chunks.as_ref().len()
    }

    #[inline(always)]
    pub fn get<S: Simd>(&self, simd: S, chunk: usize) -> Lanes<S> {
        Lanes::load_array_ref(simd, &self.chunks.as_ref()[chunk].0)
    }

    #[inline(always)]
    pub fn set<S: Simd>(&mut self, chunk: usize, lanes: Lanes<S>) {
        lanes.store_array(&mut self.chunks.as_mut()[chunk].0);
    }

    /// The entries and the padding after them.
    #[inline(always)]
    pub fn padded(&self) -> &[f64] {
        bytemuck::cast_slice(self.chunks.as_ref())
    }

    #[inline(always)]
    pub fn padded_mut(&mut self) -> &mut [f64] {
        bytemuck::cast_slice_mut(self.chunks.as_mut())
    }

    pub fn push(&mut self, value: f64) {
        self.len += 1;
        self.chunks.make_room(self.len);
        let last = self.len - 1;
        self[last] = value;
    }

    /// Sets every chunk to `value(chunk)`.
    #[inline(always)]
    pub fn assign<S: Simd>(&mut self, value: impl Fn(usize) -> Lanes<S>) {
        for chunk in self.chunks() {
            self.set(chunk, value(chunk));
        }
    }

    /// Becomes the distribution proportional to `mass(chunk)`, and says whether there is one.
    #[inline(always)]
    pub fn distribute<S: Simd>(&mut self, simd: S, mass: impl Fn(usize) -> Lanes<S>) -> bool {
        let mut total = splat(simd, 0.0);
        for chunk in self.chunks() {
            let mass = mass(chunk);
            self.set(chunk, mass);
            total += mass;
        }
        let total = total.reduce_sum();
        let positive = total >= f64::MIN_POSITIVE;
        if positive {
            // Dividing, where a reciprocal would be quicker, gives a lone expert exactly 1.
            for chunk in self.chunks() {
                self.set(chunk, self.get(simd, chunk) / total);
            }
        }
        positive
    }

    /// Becomes `sum(shares[i] * parts[i])`.
    #[inline(always)]
    pub fn combine<S: Simd>(&mut self, simd: S, parts: &[Vector], shares: &[f64]) {
        for chunk in self.chunks() {
            let mut sum = splat(simd, 0.0);
            for (part, &share) in parts.iter().zip(shares) {
                sum = part.get(simd, chunk).mul_add(share, sum);
            }
            self.set(chunk, sum);
        }
    }

    /// Makes working space `len` long. The contents are then arbitrary.
    #[inline(always)]
    pub fn fit(&mut self, len: usize) {
        if self.len != len {
            *self = Self::zeros(len);
        }
    }

    /// Whether a decoded vector has `len` finite entries.
    pub fn is_finite(&self, len: usize) -> bool {
        self.len == len && self.iter().all(|value| value.is_finite())
    }
}

/// `sum(a[i] * b[i])`.
#[inline(always)]
pub(crate) fn dot<S: Simd>(simd: S, a: &Padded<impl Storage>, b: &Padded<impl Storage>) -> f64 {
    let mut sum = splat(simd, 0.0);
    for chunk in a.chunks() {
        sum = a.get(simd, chunk).mul_add(b.get(simd, chunk), sum);
    }
    sum.reduce_sum()
}

impl<C: Storage> Deref for Padded<C> {
    type Target = [f64];

    #[inline(always)]
    fn deref(&self) -> &[f64] {
        &self.padded()[..self.len]
    }
}

impl<C: Storage> DerefMut for Padded<C> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [f64] {
        let len = self.len;
        &mut self.padded_mut()[..len]
    }
}

impl From<&[f64]> for Vector {
    fn from(values: &[f64]) -> Self {
        let mut vector = Self::zeros(values.len());
        vector.copy_from_slice(values);
        vector
    }
}

impl From<Vec<f64>> for Vector {
    fn from(values: Vec<f64>) -> Self {
        values.as_slice().into()
    }
}

impl Serialize for Vector {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        packed::serialize(self, serializer)
    }
}

impl<'de> Deserialize<'de> for Vector {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        packed::deserialize::<f64, D>(deserializer).map(Self::from)
    }
}
