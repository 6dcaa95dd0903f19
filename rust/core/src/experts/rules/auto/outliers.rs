//! What has come of values that were far from the crowd, over all the series of one context.
//!
//! Nothing that is read here changes within a minibatch, so its rows are all judged alike.

use std::mem::take;

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};

use crate::snapshot::packed;

/// A far forecast earns credit if more than this share of its jump came true.
pub const BREAK_EVEN: f64 = 0.4;
/// What the credit and the reach keep at each minibatch that adds to them.
const KEEP_CREDIT: f64 = 0.8;
const KEEP_REACH: f64 = 0.995;
const MOST_LEEWAY: f64 = 100.0;
/// A value is unheard of at this many times the farthest distance of late.
const UNHEARD_OF: f64 = 4.0;
/// That distance grows by this much after such a value, and keeps this much at every minibatch.
const CREEP: f64 = 1.25;
const KEEP_FARTHEST: f64 = 0.98;
/// In a context's first minibatches every distance counts in full, up to a limit.
const WARM_UP: f64 = 6.0;
const FIRST_FARTHEST: f64 = 100.0;

/// How far a jump goes: from the centre, and in jumps of the farthest other expert with credit.
/// A promotion is seldom seen by one model alone, but a feed breaks alone.
pub type Lengths = [f64; 2];

/// A record of foreseeing jumps on one side.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Jumps {
    credit: f64,
    /// The longest that came true.
    reach: Lengths,
    /// The same for this minibatch.
    new_credit: f64,
    new_reach: Lengths,
}

impl Jumps {
    /// `share` is how much of a jump of these lengths came true.
    #[inline(always)]
    pub fn see(&mut self, share: f64, lengths: Lengths) {
        self.new_credit += 2.0 * (share - BREAK_EVEN);
        if share > BREAK_EVEN {
            self.new_reach = [0, 1].map(|kind| self.new_reach[kind].max(share * lengths[kind]));
        }
    }

    #[inline(always)]
    fn close_minibatch(&mut self) {
        let (credit, reach) = (take(&mut self.new_credit), take(&mut self.new_reach));
        if credit != 0.0 {
            self.credit = self.credit * KEEP_CREDIT + credit;
            self.reach = [0, 1].map(|kind| (self.reach[kind] * KEEP_REACH).max(reach[kind]));
        }
    }

    #[inline(always)]
    pub fn has_credit(&self) -> bool {
        self.credit > 0.0
    }

    /// How much of a jump of this distance speaks for another expert's.
    #[inline(always)]
    pub fn support(&self, distance: f64) -> f64 {
        if self.has_credit() { distance.min(self.reach[0]) } else { 0.0 }
    }

    /// The distance that a jump of these lengths counts as.
    #[inline(always)]
    pub fn excused(&self, lengths: Lengths, threshold: f64) -> f64 {
        let earned = self.credit.exp2().min(MOST_LEEWAY);
        let leeway = |reach: f64| earned.min(reach).max(1.0);
        (lengths[0] / leeway(self.reach[0])).max(lengths[1] / leeway(self.reach[1] / threshold))
    }

    /// Whether the crowd has foreseen two jumps or more, not much shorter than this one.
    pub fn vouches_for(&self, length: f64) -> bool {
        self.credit > 1.5 && length <= 3.0 * self.reach[0]
    }
}

/// The greatest distance of late. Among thousands of rows some are always far out.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Farthest {
    distance: f64,
    /// The minibatches that had been learned when it was set.
    since: f64,
    minibatch: f64,
}

impl Farthest {
    #[inline(always)]
    pub fn see(&mut self, distance: f64) {
        self.minibatch = self.minibatch.max(distance);
    }

    /// `least` is the shortest distance that can be unheard of.
    fn after(&self, minibatches: f64, least: f64) -> f64 {
        (self.distance * KEEP_FARTHEST.powf(minibatches - self.since)).max(least / UNHEARD_OF)
    }

    fn close_minibatch(&mut self, minibatches: f64, least: f64) {
        let found = take(&mut self.minibatch);
        if found > 0.0 {
            let known = self.after(minibatches, least);
            let counted = if minibatches < WARM_UP {
                found.min(FIRST_FARTHEST)
            } else if found > UNHEARD_OF * known {
                CREEP * known
            } else {
                found
            };
            (self.distance, self.since) = (counted.max(known), minibatches);
        }
    }
}

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Expert {
    /// Below the centre, and above it.
    pub jumps: [Jumps; 2],
    pub farthest: Farthest,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Outliers {
    #[serde(with = "packed")]
    experts: Vec<Expert>,
    /// The crowd's own jumps away from a series' outcomes, down and up.
    #[serde(with = "packed::one")]
    pub crowd: [Jumps; 2],
    #[serde(with = "packed::one")]
    pub outcomes: Farthest,
    /// Those that have had a row in this context.
    #[serde(alias = "turns")]
    minibatches: f64,
    /// Whether the model is older than these records, and so needs no warm-up.
    inherited: bool,
    /// Whether this minibatch has had a row in this context, and its far experts, with repeats.
    #[serde(skip)]
    pub taught: bool,
    #[serde(skip)]
    far: Vec<usize>,
}

impl Outliers {
    pub fn new(experts: usize) -> Self {
        Self { experts: vec![Expert::default(); experts], ..Self::default() }
    }

    /// For a model that kept only each expert's leeway.
    pub fn inheriting(leeway: &[f64], threshold: f64) -> Self {
        let expert = |&leeway: &f64| {
            let (credit, reach) = (leeway.max(1.0).log2(), [leeway, leeway * threshold]);
            let jumps = Jumps { credit, reach, ..Jumps::default() };
            Expert { jumps: [jumps; 2], farthest: Farthest::default() }
        };
        Self { experts: leeway.iter().map(expert).collect(), inherited: true, ..Self::default() }
    }

    #[inline(always)]
    pub fn expert(&self, expert: usize) -> &Expert {
        &self.experts[expert]
    }

    #[inline(always)]
    pub fn expert_mut(&mut self, expert: usize) -> &mut Expert {
        self.far.push(expert);
        &mut self.experts[expert]
    }

    pub fn add_expert(&mut self) {
        self.experts.push(Expert::default());
    }

    pub fn is_valid(&self, experts: usize) -> bool {
        self.experts.len() == experts
    }

    pub fn is_unheard_of(&self, distance: f64, farthest: Farthest, least: f64) -> bool {
        (self.inherited || self.minibatches >= WARM_UP)
            && distance > UNHEARD_OF * farthest.after(self.minibatches, least)
    }

    /// `least` holds the shortest distances at which a forecast and an outcome are set aside.
    #[inline(always)]
    pub fn close_minibatch(&mut self, least: [f64; 2]) {
        if !take(&mut self.taught) {
            return;
        }
        for expert in self.far.drain(..) {
            let Expert { jumps, farthest } = &mut self.experts[expert];
            jumps.iter_mut().for_each(Jumps::close_minibatch);
            farthest.close_minibatch(self.minibatches, least[0]);
        }
        self.crowd.iter_mut().for_each(Jumps::close_minibatch);
        self.outcomes.close_minibatch(self.minibatches, least[1]);
        self.minibatches += 1.0;
    }
}

/// How much of the jump from `start` to `forecast` came true.
#[inline(always)]
pub fn share_of_jump(start: f64, forecast: f64, outcome: f64) -> f64 {
    let share = (outcome - start) / (forecast - start);
    if share > 0.0 && forecast != start { share.min(1.0) } else { 0.0 }
}
