//! A combiner of format 1 as one of today's.

use super::limits::Limits;
use super::model::Combiner;
use super::row::Row;
use super::waiting::{Entry, Waiting};
use crate::Result;
use crate::calibration::Calibration;
use crate::error::intact;
use crate::experts::Scratch;
use crate::snapshot::{Count, Saved, format1, renewed};

impl Combiner {
    pub fn from_format1(bytes: &[u8]) -> Result<Self> {
        let old: format1::Combiner = format1::read(bytes)?;
        let tick = |count: u64| i64::try_from(count).unwrap_or(i64::MAX);
        let (mut waiting, issued) = (Waiting::default(), Count(old.waiting.len() as u64));
        for (serial, row) in (0..).zip(old.waiting) {
            intact(
                u32::try_from(row.series).is_ok() && row.components.len() == old.width,
                "waiting row",
            )?;
            let series = row.series as u32;
            let entry =
                Entry { serial, outcome: row.outcome, task: series, series, ..Entry::default() };
            let known = tick(row.time.0.saturating_add(old.delay).saturating_add(1));
            waiting.due_at(known).push(entry, |values| row_of(row).pack(values));
        }
        let model = Self {
            experts: old.experts,
            width: old.width,
            delay: old.delay,
            blends: renewed(&old.blends)?,
            calibration: Calibration::from_format1(old.intervals.as_ref())?,
            // The file does not say which series have had negative values.
            limits: Limits::none(),
            dated: false,
            clock: tick(old.clock.0),
            issued,
            learned: Count(old.learned.0),
            waiting,
            scratch: Scratch::default(),
        };
        model.check()?;
        Ok(model)
    }
}

fn row_of(old: format1::Row) -> Row {
    let mut memos = old.memos;
    memos.push(Calibration::memo_from_format1(&old.interval));
    Row {
        learned_before: old.learned_before.0 as f64,
        awake: old.awake.0.into(),
        components: old.components.into_iter().map(|component| component.0.into()).collect(),
        noise: old.noise,
        point: old.prediction.first().copied().unwrap_or(f64::NAN),
        prediction: old.prediction,
        memos,
        ..Row::default()
    }
}
