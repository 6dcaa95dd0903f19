//! A growing table, stored so that one register holds a column of eight rows.

use crate::simd::*;

#[derive(Clone, Copy, Default)]
#[repr(C, align(64))]
pub(super) struct Column(pub [f64; WIDTH]);

impl Column {
    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S) -> Lanes<S> {
        Lanes::load_array_ref(simd, &self.0)
    }

    #[inline(always)]
    pub fn store<S: Simd>(&mut self, lanes: Lanes<S>) {
        lanes.store_array(&mut self.0);
    }
}

/// The rows that fill up the last panel are zero until they are written to.
#[derive(Clone)]
pub(super) struct Panels {
    columns: Vec<Column>,
    width: usize,
    rows: usize,
}

impl Panels {
    /// `width` must not be 0.
    pub fn new(width: usize) -> Self {
        Self { columns: Vec::new(), width, rows: 0 }
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn width(&self) -> usize {
        self.width
    }

    pub fn push(&mut self, values: impl IntoIterator<Item = f64>) {
        let (panel, lane) = (self.rows / WIDTH, self.rows % WIDTH);
        self.columns.resize((panel + 1) * self.width, Column::default());
        for (column, value) in self.columns[panel * self.width..].iter_mut().zip(values) {
            column.0[lane] = value;
        }
        self.rows += 1;
    }

    pub fn row(&self, row: usize) -> impl Iterator<Item = f64> {
        let panel = &self.columns[row / WIDTH * self.width..][..self.width];
        panel.iter().map(move |column| column.0[row % WIDTH])
    }

    #[inline(always)]
    pub fn panels(&self) -> std::slice::ChunksExact<'_, Column> {
        self.columns.chunks_exact(self.width)
    }

    #[inline(always)]
    pub fn panels_mut(&mut self) -> std::slice::ChunksExactMut<'_, Column> {
        self.columns.chunks_exact_mut(self.width)
    }
}

/// Each row's product with `weights`.
#[inline(always)]
pub(super) fn products<S: Simd>(simd: S, panel: &[Column], weights: &[f64]) -> Lanes<S> {
    let mut sum = splat(simd, 0.0);
    for (column, &weight) in panel.iter().zip(weights) {
        sum = column.load(simd).mul_add(weight, sum);
    }
    sum
}
