//! The range that nothing issued may leave.

use serde::{Deserialize, Serialize};

use crate::snapshot::packed;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Limits {
    /// `None` if the user gave none. Then a series stops at 0 until it shows a negative value.
    stated: Option<(f64, f64)>,
    /// For each series, 1 once a forecast or a known outcome has been negative.
    #[serde(with = "packed")]
    signed: Vec<u8>,
    /// Set where the past is unknown, or where forecasts are not on the outcome's scale.
    all_signed: bool,
}

impl Limits {
    pub fn new(stated: Option<(f64, f64)>) -> Self {
        Self { stated, ..Self::default() }
    }

    pub fn none() -> Self {
        Self { all_signed: true, ..Self::default() }
    }

    pub fn is_valid(&self) -> bool {
        self.stated.is_none_or(|(low, high)| low <= high)
    }

    #[inline(always)]
    pub fn is_signed(&self, series: usize) -> bool {
        self.all_signed || self.signed.get(series).is_some_and(|&signed| signed != 0)
    }

    pub fn note_negative(&mut self, series: usize) {
        if !self.is_signed(series) {
            self.signed.resize(self.signed.len().max(series + 1), 0);
            self.signed[series] = 1;
        }
    }

    /// An end that is infinite says that there is no interval yet, and only stated limits move it.
    #[inline(always)]
    pub fn apply(&self, value: f64, signed: bool) -> f64 {
        match self.stated {
            Some((low, high)) => value.clamp(low, high),
            None if !signed && value < 0.0 && value.is_finite() => 0.0,
            None => value,
        }
    }
}
