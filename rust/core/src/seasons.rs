//! Means of one quantity by the time of day and by the hour of the week, for each task.

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};

use crate::cell::grown;
use crate::decay::DecayingMean;
use crate::share::Evidence;
use crate::snapshot::packed;

/// The day and the week: the length of each, and of its slots, in minutes.
const CYCLES: [(f64, f64); 2] = [(1440.0, 5.0), (10_080.0, 30.0)];
/// What a mean forgets over one cycle.
const FORGOTTEN: f64 = 0.1;
/// What it takes for a cycle's effect to be believed.
pub(crate) const EVIDENCE: Evidence = Evidence { keep: 0.998, margin: 0.4, early: 15.0 };

/// What a row was issued with.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Season {
    pub minute: f64,
    /// For each cycle, how the row's slot differed from the others; 0 if that was not known.
    pub effects: [f64; 2],
    /// What was made of them.
    pub taken: f64,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Slot {
    number: i64,
    mean: DecayingMean,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Task {
    /// The time of the last row that was learned.
    last: Option<f64>,
    cycles: [Means; 2],
}

/// Empty until two rows on end lie within half a cycle. Then the mean of all rows, numbered -1,
/// and those of the slots in order.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(transparent)]
struct Means(#[serde(with = "packed")] Vec<Slot>);

impl Means {
    #[inline(always)]
    fn find(&self, cycle: usize, minute: f64) -> (i64, Result<usize, usize>) {
        let (length, width) = CYCLES[cycle];
        let number = (minute as i64).rem_euclid(length as i64) / width as i64;
        (number, self.0.binary_search_by_key(&number, |slot| slot.number))
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Seasons(Vec<Task>);

impl Seasons {
    /// For each cycle, `effect` of the mean in the row's slot and of the mean in all slots.
    #[inline(always)]
    pub fn effects(&self, task: usize, minute: f64, effect: impl Fn(f64, f64) -> f64) -> [f64; 2] {
        let Some(task) = self.0.get(task) else { return [0.0; 2] };
        std::array::from_fn(|cycle| {
            let means = &task.cycles[cycle];
            let of = |at: usize| effect(means.0[at].mean.mean(), means.0[0].mean.mean());
            means.find(cycle, minute).1.map_or(0.0, of)
        })
    }

    /// Takes a row's value for each cycle, and gives the means of all slots as they were.
    #[inline(always)]
    pub fn learn(&mut self, task: usize, minute: f64, values: [f64; 2]) -> [f64; 2] {
        let task = grown(&mut self.0, task, Task::default);
        let step = task.last.replace(minute).map_or(0.0, |last| (minute - last).abs());
        std::array::from_fn(|cycle| {
            let (means, (length, width)) = (&mut task.cycles[cycle], CYCLES[cycle]);
            let empty = |number| Slot { number, mean: DecayingMean::default() };
            if means.0.is_empty() {
                if step == 0.0 || step > length / 2.0 {
                    return 0.0;
                }
                means.0.push(empty(-1));
            }
            let (number, found) = means.find(cycle, minute);
            let at = found.unwrap_or_else(|at| {
                means.0.insert(at, empty(number));
                at
            });
            let before = means.0[0].mean.mean();
            for (at, span) in [(0, length), (at, width)] {
                means.0[at].mean.add(values[cycle], 1.0 - FORGOTTEN * (step / span).min(1.0));
            }
            before
        })
    }

    /// For a task whose values are now in other units.
    pub fn forget(&mut self, task: usize) {
        if let Some(task) = self.0.get_mut(task) {
            *task = Task::default();
        }
    }
}
