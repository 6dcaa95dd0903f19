//! A borrowed, C-ordered table.

use crate::Result;
use crate::error::ensure;

#[derive(Clone, Copy, Debug)]
pub struct Matrix<'a, T = f64> {
    values: &'a [T],
    rows: usize,
    columns: usize,
}

impl<'a, T> Matrix<'a, T> {
    pub fn new(values: &'a [T], rows: usize, columns: usize) -> Result<Self> {
        ensure!(
            rows.checked_mul(columns) == Some(values.len()),
            "{} values do not fill {rows} rows of {columns}",
            values.len()
        );
        Ok(Self { values, rows, columns })
    }

    pub fn single_row(values: &'a [T]) -> Self {
        Self { values, rows: 1, columns: values.len() }
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn columns(&self) -> usize {
        self.columns
    }

    #[inline(always)]
    pub fn row(&self, row: usize) -> &'a [T] {
        &self.values[row * self.columns..][..self.columns]
    }

    /// The values from the start of `row` to the end of the table.
    #[inline(always)]
    pub fn onward(&self, row: usize) -> &'a [T] {
        &self.values[row * self.columns..]
    }
}
