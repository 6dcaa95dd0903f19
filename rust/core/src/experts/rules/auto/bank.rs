//! Seven ways of weighting the experts, and MLpol over them.
//!
//! Pooled members learn from every series, each in its own unit, so that a large series does not
//! drown the rest. They forget by the time, not by the row.

use serde::{Deserialize, Serialize};

use super::Tuning;
use super::members::{Record, Switching, median};
use crate::decay::DecayingMean;
use crate::experts::loss::Forecasts;
use crate::experts::rule::{Feedback, Round, admit};
use crate::experts::rules::mlpol::Potential;
use crate::simd::*;

pub const MEMBERS: usize = 7;
pub const AVERAGE: usize = 0;
const MEDIAN: usize = 1;
const POOLED_QUICK_RECORD: usize = 2;
const POOLED_SLOW_RECORD: usize = 3;
const POOLED_SWITCHING: usize = 4;
const OWN_RECORD: usize = 5;
const OWN_SWITCHING: usize = 6;

/// The recent root mean square of some quantity in one series.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Unit(DecayingMean);

impl Unit {
    /// Counts one more square, and returns one over the unit, or 0 if there is none yet.
    #[inline(always)]
    fn inverse_after(&mut self, square: f64) -> f64 {
        self.0.add(square, 0.95);
        if self.0.mean() > 1e-290 { self.0.mean().sqrt().recip() } else { 0.0 }
    }
}

#[derive(Clone, Serialize, Deserialize)]
struct Series {
    record: Record,
    switching: Switching,
    loss_unit: Unit,
    pooled_unit: Unit,
    own_unit: Unit,
    member_unit: Unit,
}

#[derive(Clone, Default)]
struct Work {
    members: [Vector; MEMBERS],
    excess: Vector,
    sorted: Vec<f64>,
    prediction: Vec<f64>,
    /// These four have one entry for each member.
    enrolled: Vector,
    shares: Vector,
    member_excess: Vector,
    member_forecasts: Vec<Vector>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Bank {
    prior: Vector,
    quick_record: Record,
    slow_record: Record,
    switching: Switching,
    newcomer: Series,
    series: Vec<Series>,
    over_members: Potential,
    #[serde(skip)]
    work: Work,
}

impl Work {
    /// Sets the average member's weights, which every other member starts from.
    #[inline(always)]
    fn begin<S: Simd>(&mut self, simd: S, prior: &Vector, round: &Round, tuning: &Tuning) -> bool {
        if self.excess.len() != prior.len() {
            self.members
                .iter_mut()
                .chain([&mut self.excess])
                .for_each(|vector| vector.fit(prior.len()));
            (self.shares, self.member_excess) = (Vector::zeros(MEMBERS), Vector::zeros(MEMBERS));
            self.enrolled = (0..MEMBERS)
                .map(|member| f64::from(!tuning.dropped >> member & 1))
                .collect::<Vec<_>>()
                .into();
        }
        self.prediction.resize(round.forecasts.components.len(), 0.0);
        self.members[AVERAGE].distribute(
            simd,
            #[inline(always)]
            |chunk| prior.get(simd, chunk) * round.forecasts.awake.get(simd, chunk),
        )
    }

    /// Sets one member's weights by `play`, or to the average's if that gives none.
    #[inline(always)]
    fn set(&mut self, member: usize, play: impl FnOnce(&Vector, &mut Vector) -> bool) {
        let (average, others) = self.members.split_at_mut(1);
        if !play(&average[0], &mut others[member - 1]) {
            others[member - 1].copy_from_slice(&average[0]);
        }
    }

    /// Sets `excess` to the linearised losses against one member, and returns their mean square.
    #[inline(always)]
    fn charge<S: Simd>(&mut self, simd: S, member: usize, round: &Round, outcome: f64) -> f64 {
        let forecasts = round.forecasts;
        forecasts.mean(simd, &self.members[member], &mut self.prediction);
        round.loss.linear_excess(simd, forecasts, &self.prediction, outcome, &mut self.excess);
        dot(simd, &self.excess, &self.excess) / dot(simd, forecasts.awake, forecasts.awake)
    }

    /// Until some member has done better than their mixture, all goes to the average.
    #[inline(always)]
    fn share_out<S: Simd>(&mut self, simd: S, over_members: &Potential) {
        if !over_members.play(simd, &self.enrolled, &mut self.shares) {
            self.shares.fill(0.0);
            self.shares[AVERAGE] = 1.0;
        }
    }
}

impl Bank {
    pub fn new(prior: &[f64]) -> Self {
        let experts = prior.len();
        let (record, switching, unit) =
            (Record::new(experts), Switching::new(experts), Unit::default());
        Self {
            prior: prior.into(),
            quick_record: record.clone(),
            slow_record: record.clone(),
            switching: switching.clone(),
            newcomer: Series {
                record,
                switching,
                loss_unit: unit,
                pooled_unit: unit,
                own_unit: unit,
                member_unit: unit,
            },
            series: Vec::new(),
            over_members: Potential::new(MEMBERS),
            work: Work::default(),
        }
    }

    /// Sets the weights of the members that learn from their own regret.
    #[inline(always)]
    fn play_gradient_members<S: Simd>(&mut self, simd: S, task: usize) {
        let (work, series) = (&mut self.work, self.series.get(task).unwrap_or(&self.newcomer));
        work.set(
            POOLED_SWITCHING,
            #[inline(always)]
            |presence, weights| self.switching.play(simd, presence, weights),
        );
        work.set(
            OWN_SWITCHING,
            #[inline(always)]
            |presence, weights| series.switching.play(simd, presence, weights),
        );
    }

    /// Each member's weights over the experts, and the members' shares.
    #[inline(always)]
    pub fn play<S: Simd>(
        &mut self,
        simd: S,
        round: &Round,
        tuning: &Tuning,
    ) -> Option<(&[Vector], [f64; MEMBERS])> {
        if !self.work.begin(simd, &self.prior, round, tuning) {
            return None;
        }
        self.play_gradient_members(simd, round.task);
        let (work, series) =
            (&mut self.work, self.series.get(round.task).unwrap_or(&self.newcomer));
        for (member, record) in [
            (POOLED_QUICK_RECORD, &self.quick_record),
            (POOLED_SLOW_RECORD, &self.slow_record),
            (OWN_RECORD, &series.record),
        ] {
            work.set(
                member,
                #[inline(always)]
                |presence, weights| record.play(simd, presence, tuning.sharpness, weights),
            );
        }
        let mut sorted = std::mem::take(&mut work.sorted);
        work.set(
            MEDIAN,
            #[inline(always)]
            |presence, weights| {
                let &[values] = &round.forecasts.components else { return false };
                median(simd, presence, values, &mut sorted, weights);
                true
            },
        );
        work.sorted = sorted;
        work.share_out(simd, &self.over_members);
        Some((&work.members, std::array::from_fn(|member| work.shares[member])))
    }

    /// `issued` gives the members' forecasts for this row, a component at a time.
    #[inline(always)]
    pub fn learn<'a, S: Simd>(
        &mut self,
        simd: S,
        round: &Round,
        feedback: &Feedback,
        issued: impl Iterator<Item = &'a [f64; MEMBERS]>,
        tuning: &Tuning,
    ) {
        if round.task >= self.series.len() {
            self.series.resize(round.task + 1, self.newcomer.clone());
        }
        let anyone = self.work.begin(simd, &self.prior, round, tuning);
        // A lone expert says nothing about who is better.
        if !anyone || self.work.members[AVERAGE].contains(&1.0) {
            return;
        }
        self.play_gradient_members(simd, round.task);
        let (work, series) = (&mut self.work, &mut self.series[round.task]);
        let (outcome, awake, pace) =
            (feedback.outcome, round.forecasts.awake, 1.0 / feedback.turn.rows as f64);

        round.loss.finite_of_experts(simd, round.forecasts, outcome, &mut work.excess);
        let mean = dot(simd, &work.members[AVERAGE], &work.excess);
        let scale = series.loss_unit.inverse_after(mean * mean);
        for chunk in awake.chunks() {
            let loss = work.excess.get(simd, chunk) * scale;
            work.excess
                .set(chunk, awake.get(simd, chunk).simd_gt(0.0).select(loss, splat(simd, 0.0)));
        }
        self.quick_record.learn(
            simd,
            awake,
            &work.excess,
            mean * scale,
            1.0 - tuning.forgetting * pace,
        );
        self.slow_record.learn(
            simd,
            awake,
            &work.excess,
            mean * scale,
            1.0 - tuning.forgetting * pace / 10.0,
        );
        series.record.learn(simd, awake, &work.excess, mean * scale, 1.0 - tuning.forgetting);

        let eta = tuning.eta
            * series.pooled_unit.inverse_after(work.charge(simd, POOLED_SWITCHING, round, outcome));
        self.switching.learn(
            simd,
            &work.members[POOLED_SWITCHING],
            &mut work.excess,
            eta,
            tuning.share,
            pace,
        );
        let eta = tuning.eta / 5.0
            * series.own_unit.inverse_after(work.charge(simd, OWN_SWITCHING, round, outcome));
        series.switching.learn(
            simd,
            &work.members[OWN_SWITCHING],
            &mut work.excess,
            eta,
            tuning.share,
            1.0,
        );

        work.member_forecasts.resize_with(work.prediction.len(), || Vector::zeros(MEMBERS));
        for (forecasts, issued) in work.member_forecasts.iter_mut().zip(issued) {
            forecasts.copy_from_slice(issued);
        }
        work.share_out(simd, &self.over_members);
        let members = Forecasts {
            awake: &work.enrolled,
            components: &work.member_forecasts,
            noise: round.forecasts.noise,
        };
        members.mean(simd, &work.shares, &mut work.prediction);
        round.loss.linear_excess(simd, members, &work.prediction, outcome, &mut work.member_excess);
        let scale =
            series.member_unit.inverse_after(dot(simd, &work.member_excess, &work.member_excess));
        self.over_members.observe(
            simd,
            #[inline(always)]
            |chunk| work.member_excess.get(simd, chunk) * -scale,
        );
    }

    pub fn add_expert(&mut self) {
        admit(&mut self.prior);
        self.quick_record.add_expert();
        self.slow_record.add_expert();
        self.switching.add_expert();
        for series in self.series.iter_mut().chain([&mut self.newcomer]) {
            series.record.add_expert();
            series.switching.add_expert();
        }
    }

    pub fn is_valid(&self, experts: usize) -> bool {
        let whole =
            |series: &Series| series.record.is_valid(experts) && series.switching.is_valid(experts);
        self.prior.is_finite(experts)
            && self.quick_record.is_valid(experts)
            && self.slow_record.is_valid(experts)
            && self.switching.is_valid(experts)
            && self.series.iter().chain([&self.newcomer]).all(whole)
            && self.over_members.is_valid(MEMBERS)
    }
}
