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
        // Slots are mostly seen one after another. Then counting from one end finds this one.
        if let [_, first, .., last] = &self.0[..] {
            for at in [
                (number + 1).wrapping_sub(first.number),
                (number + self.0.len() as i64 - 1).wrapping_sub(last.number),
            ] {
                if self.0.get(at as usize).is_some_and(|slot| slot.number == number) {
                    return (number, Ok(at as usize));
                }
            }
        }
        (number, self.0.binary_search_by_key(&number, |slot| slot.number))
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(from = "Stored")]
pub(crate) struct Seasons {
    /// For each task, the time of the last row that was learned, or NaN.
    #[serde(with = "packed")]
    lasts: Vec<f64>,
    /// For the tasks up to the last that has any.
    cycles: Vec<[Means; 2]>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Stored {
    /// In version 3 of a combiner's state.
    ByTask(Vec<Task>),
    InColumns {
        #[serde(with = "packed")]
        lasts: Vec<f64>,
        cycles: Vec<[Means; 2]>,
    },
}

#[derive(Deserialize)]
struct Task {
    last: Option<f64>,
    cycles: [Means; 2],
}

impl From<Stored> for Seasons {
    fn from(stored: Stored) -> Self {
        let (lasts, cycles) = match stored {
            Stored::InColumns { lasts, cycles } => (lasts, cycles),
            Stored::ByTask(tasks) => {
                tasks.into_iter().map(|task| (task.last.unwrap_or(f64::NAN), task.cycles)).unzip()
            }
        };
        Self { lasts, cycles }
    }
}

impl Seasons {
    /// For each cycle, `effect` of the mean in the row's slot and of the mean in all slots.
    #[inline(always)]
    pub fn effects(&self, task: usize, minute: f64, effect: impl Fn(f64, f64) -> f64) -> [f64; 2] {
        let mut effects = [0.0; 2];
        for (cycle, means) in self.cycles.get(task).into_iter().flatten().enumerate() {
            if let (_, Ok(at)) = means.find(cycle, minute) {
                effects[cycle] = effect(means.0[at].mean.mean(), means.0[0].mean.mean());
            }
        }
        effects
    }

    /// Takes a row's value for each cycle, and gives the means of all slots as they were.
    #[inline(always)]
    pub fn learn(&mut self, task: usize, minute: f64, values: [f64; 2]) -> [f64; 2] {
        let last = std::mem::replace(grown(&mut self.lasts, task, || f64::NAN), minute);
        let (step, mut before) =
            (if last.is_nan() { 0.0 } else { (minute - last).abs() }, [0.0; 2]);
        for (cycle, (length, width)) in CYCLES.into_iter().enumerate() {
            let begun = self.cycles.get(task).is_some_and(|means| !means[cycle].0.is_empty());
            if !begun && (step == 0.0 || step > length / 2.0) {
                continue;
            }
            let means = &mut grown(&mut self.cycles, task, Default::default)[cycle];
            let empty = |number| Slot { number, mean: DecayingMean::default() };
            if !begun {
                means.0.push(empty(-1));
            }
            let (number, found) = means.find(cycle, minute);
            let at = found.unwrap_or_else(|at| {
                means.0.insert(at, empty(number));
                at
            });
            before[cycle] = means.0[0].mean.mean();
            for (at, span) in [(0, length), (at, width)] {
                means.0[at].mean.add(values[cycle], 1.0 - FORGOTTEN * (step / span).min(1.0));
            }
        }
        before
    }

    /// The memory that the means take.
    pub fn bytes(&self) -> usize {
        self.cycles
            .iter()
            .flatten()
            .map(|means| size_of::<Means>() + size_of_val(&means.0[..]))
            .sum()
    }

    /// For a task whose values are now in other units.
    pub fn forget(&mut self, task: usize) {
        self.lasts.get_mut(task).into_iter().for_each(|last| *last = f64::NAN);
        self.cycles.get_mut(task).into_iter().for_each(|means| *means = Default::default());
    }
}
