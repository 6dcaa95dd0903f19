//! A combiner of format 1 as one of today's.

use super::limits::Limits;
use super::model::Combiner;
use super::row::{Row, components_of};
use super::waiting::{Entry, Waiting};
use crate::Result;
use crate::calibration::Calibration;
use crate::error::intact;
use crate::experts::{Ensemble, Scratch};
use crate::snapshot::{Count, Saved, format1};

impl Combiner {
    pub fn from_format1(bytes: &[u8]) -> Result<Self> {
        let old: format1::Combiner = format1::read(bytes)?;
        let tick = |count: u64| i64::try_from(count).unwrap_or(i64::MAX);
        let mut model = Self {
            experts: old.experts,
            width: old.width,
            delay: old.delay,
            ensembles: old.ensembles.iter().map(Ensemble::from_format1).collect::<Result<_>>()?,
            calibration: Calibration::from_format1(old.intervals.as_ref())?,
            // The file does not say which series have had negative values.
            limits: Limits::none(),
            dated: false,
            clock: tick(old.clock.0),
            issued: Count(old.waiting.len() as u64),
            learned: Count(old.learned.0),
            waiting: Waiting::default(),
            scratch: Scratch::default(),
        };
        model.check()?;
        for (serial, row) in (0..).zip(old.waiting) {
            intact(
                u32::try_from(row.series).is_ok() && row.components.len() == old.width,
                "waiting row",
            )?;
            let series = row.series as u32;
            let entry =
                Entry { serial, outcome: row.outcome, task: series, series, ..Entry::default() };
            let known = tick(row.time.0.saturating_add(old.delay).saturating_add(1));
            let row = model.with_todays_memos(Row { cell: entry.cell(), ..row_of(row) })?;
            let mut numbers = Vec::new();
            row.pack(&mut numbers);
            model.waiting.due_at(known).push(entry, &numbers);
        }
        model.check()?;
        Ok(model)
    }

    fn with_todays_memos(&self, mut row: Row) -> Result<Row> {
        // Unpacking makes room for the experts that have joined since.
        let (mut values, ensembles) = (Vec::new(), self.ensembles.len());
        row.pack(&mut values);
        let rest = row.unpack(&values, self.shape());
        intact(rest.is_some_and(<[f64]>::is_empty) && row.is_finite(), "waiting row")?;
        let mut memos = std::mem::take(&mut row.memos);
        for (index, (ensemble, memo)) in self.ensembles.iter().zip(&mut memos).enumerate() {
            let forecasts = row.forecasts(components_of(index, ensembles, self.width));
            ensemble.renew_memo(row.cell, forecasts, memo)?;
        }
        Ok(Row { memos, ..row })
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
