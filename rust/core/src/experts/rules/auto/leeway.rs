//! How far from the crowd each expert may be, and the trust that follows.

use serde::{Deserialize, Serialize};

use super::outliers::{BREAK_EVEN, Outliers, share_of_jump};
use super::view::{Far, Mark, View, WILD};
use crate::cell::grown;
use crate::experts::loss::ROUNDING;
use crate::simd::*;

const LEAST_STANDING: f64 = 0.125;
/// How a standing below 1 grows with each row near the crowd.
const HEALING: f64 = 1.25;
/// The least distance of a forecast that has collapsed to 0.
const COLLAPSED: f64 = 1.5 * WILD;

/// An expert's leeway is its standing, times what it has earned by foreseeing jumps.
#[derive(Clone, Serialize, Deserialize)]
pub struct Leeway {
    /// At most 1, and less for an expert whose feed seems broken.
    #[serde(rename = "leeway")]
    pub standing: Vector,
    /// For each context. Each starts as a copy of the first, which is that of rows without one.
    #[serde(default)]
    outliers: Vec<Outliers>,
    /// For each expert, this minibatch's rows on which it was far, and its faults: those that were
    /// also set aside and wrong. Empty while nobody's standing is in question.
    #[serde(skip)]
    faults: Vec<[usize; 2]>,
}

/// Whether a mark has a unit beyond rounding. Without one, any distance is vast.
#[inline(always)]
pub fn has_unit(mark: Mark, view: &View<impl Storage>) -> bool {
    mark.unit > (2.0 * view.noise).max(1e-300)
}

impl Leeway {
    pub fn new(experts: usize) -> Self {
        let outliers = vec![Outliers::new(experts)];
        Self { standing: Vector::filled(experts, 1.0), outliers, faults: Vec::new() }
    }

    /// Earlier releases kept one number for each expert, which could be above 1.
    pub fn is_old(&self) -> bool {
        self.outliers.is_empty()
    }

    pub fn inherit(&mut self, threshold: f64) {
        self.outliers = vec![Outliers::inheriting(&self.standing, threshold)];
        self.standing.iter_mut().for_each(|standing| *standing = standing.min(1.0));
    }

    #[inline(always)]
    pub fn outliers(&self, context: usize) -> &Outliers {
        self.outliers.get(context).unwrap_or(&self.outliers[0])
    }

    #[inline(always)]
    pub fn outliers_mut(&mut self, context: usize) -> &mut Outliers {
        if context >= self.outliers.len() {
            self.outliers.resize(context + 1, self.outliers[0].clone());
        }
        &mut self.outliers[context]
    }

    /// Sets each expert's trust, which falls as the square of its distance beyond `threshold`. A
    /// forecast of a smaller size than `collapsed` counts as far out.
    #[inline(always)]
    pub fn judge<S: Simd>(
        &self,
        simd: S,
        (marks, collapsed): (&[Mark], f64),
        context: usize,
        threshold: f64,
        view: &mut View<impl Storage>,
    ) {
        let (zero, infinity) = (splat(simd, 0.0), splat(simd, f64::INFINITY));
        let mut far = Mask::splat(simd, false);
        for chunk in view.trust.chunks() {
            let fallen = view.middles().get(simd, chunk).abs().simd_lt(collapsed);
            let mut distance = fallen.select(splat(simd, COLLAPSED), zero);
            for (mark, values) in marks.iter().zip(&view.outline) {
                distance = distance.max((values.get(simd, chunk) - mark.centre).abs() / mark.unit);
            }
            let present = view.presence.get(simd, chunk).simd_gt(0.0);
            distance = present.select(distance.min(1e300), zero);
            view.distance.set(chunk, distance);
            view.trust
                .set(chunk, present.select(distance / self.standing.get(simd, chunk), infinity));
            far |= distance.simd_gt(threshold);
        }
        view.far.clear();
        if far.any_true() && !marks.is_empty() {
            self.excuse(simd, (marks, collapsed), self.outliers(context), threshold, view);
        }
        let mut nearest = infinity;
        for chunk in view.trust.chunks() {
            nearest = nearest.min(view.trust.get(simd, chunk));
        }
        // Each set of quantiles can be wild in another feature, and someone must forecast.
        let stretch = if nearest.simd_le(WILD).any_true() { 1.0 } else { nearest.reduce_min() };
        let (mut low, mut high, mut counted) = (infinity, -infinity, 0);
        let mut least_trust = splat(simd, 1.0);
        let (least, greatest) = if marks.len() > 1 { (1, 2) } else { (0, 0) };
        for chunk in view.trust.chunks() {
            let distance = view.trust.get(simd, chunk);
            let counts = distance.simd_le((WILD * stretch).min(1e305));
            let nearness = if (counts & distance.simd_gt(threshold * stretch)).any_true() {
                splat(simd, threshold * stretch) / distance.max(threshold * stretch)
            } else {
                splat(simd, 1.0)
            };
            view.trust.set(chunk, counts.select(nearness * nearness, zero));
            least_trust = counts.select(least_trust.min(nearness), least_trust);
            low = low.min(counts.select(view.outline[least].get(simd, chunk), infinity));
            high = high.max(counts.select(view.outline[greatest].get(simd, chunk), -infinity));
            counted += counts.to_bitmask().count_ones();
        }
        view.range = (low.reduce_min(), high.reduce_max());
        view.doubted = least_trust.simd_lt(1.0).any_true();
        view.counted = counted as usize;
        view.noise = ROUNDING
            * if marks.is_empty() { 1.0 } else { view.range.0.abs().max(view.range.1.abs()) };
        if view.counted == view.present.len() && !view.doubted {
            return view.base.assign(
                #[inline(always)]
                |chunk| view.presence.get(simd, chunk),
            );
        }
        view.base.distribute(
            simd,
            #[inline(always)]
            |chunk| view.presence.get(simd, chunk) * view.trust.get(simd, chunk),
        );
    }

    /// Lists the far experts, and shortens the distances in `view.trust` by their records.
    #[simd]
    fn excuse<S: Simd, C: Storage>(
        &self,
        simd: S,
        (marks, collapsed): (&[Mark], f64),
        outliers: &Outliers,
        threshold: f64,
        view: &mut View<C>,
    ) {
        let (View { distance, trust, outline, far, .. }, first) = (view, marks[0]);
        // On each side, the two that give most support; an expert cannot give it to itself.
        let mut supports = [[(1.0, usize::MAX); 2]; 2];
        for chunk in distance.chunks() {
            let mut apart = distance.get(simd, chunk).simd_gt(1.0).to_bitmask();
            while apart != 0 {
                let expert = chunk * WIDTH + apart.trailing_zeros() as usize;
                apart &= apart - 1;
                let (side, distance) =
                    (usize::from(outline[0][expert] > first.centre), distance[expert]);
                let (support, [best, second]) =
                    (outliers.expert(expert).jumps[side].support(distance), &mut supports[side]);
                if support > second.0 {
                    *second = (support, expert);
                    if support > best.0 {
                        std::mem::swap(best, second);
                    }
                }
                if distance > threshold {
                    far.push(Far { expert, side, jump: None, alone: distance });
                }
            }
        }
        for Far { expert, side, jump, alone } in far {
            let (expert, middle, [best, second]) = (*expert, outline[0][*expert], supports[*side]);
            let jumps =
                (middle - first.centre).abs() / first.unit > threshold || middle.abs() < collapsed;
            let mut features = marks.iter().zip(outline.iter());
            let dwarfs = features.any(|(mark, values)| mark.is_dwarfed_by(values[expert]));
            if jumps && !dwarfs {
                *alone /= if best.1 == expert { second.0 } else { best.0 };
                let (lengths, record) = (
                    jump.insert([distance[expert], *alone]),
                    &outliers.expert(expert).jumps[*side],
                );
                if record.has_credit() {
                    trust[expert] = record.excused(*lengths, threshold) / self.standing[expert];
                }
            }
        }
    }

    /// Whether an expert was far out, and right.
    #[inline(always)]
    pub fn foresaw(centre: f64, view: &View<impl Storage>, outcome: f64) -> bool {
        let error = |value: f64| (value - outcome).abs();
        view.far.iter().any(|far| error(view.middles()[far.expert]) < error(centre) / 2.0)
    }

    /// Takes note of the far forecasts in a row whose outcome is sound. Distances in an `idle`
    /// series, whose last outcome was 0, are no measure for the others.
    #[inline(always)]
    pub fn learn(
        &mut self,
        context: usize,
        mark: Mark,
        idle: bool,
        view: &View<impl Storage>,
        outcome: f64,
    ) {
        for &Far { expert, side, jump, alone } in &view.far {
            let share =
                jump.map_or(0.0, |_| share_of_jump(mark.centre, view.middles()[expert], outcome));
            if has_unit(mark, view) {
                let record = self.outliers_mut(context).expert_mut(expert);
                if let Some(lengths) = jump {
                    record.jumps[side].see(share, lengths);
                }
                record.farthest.see(if idle { 0.0 } else { alone });
            }
            if view.trust[expert] > 0.0 && self.standing[expert] >= 1.0 {
                continue;
            }
            let [far, faults] = grown(&mut self.faults, expert, || [0; 2]);
            *far += 1;
            if view.trust[expert] == 0.0 && share < BREAK_EVEN {
                // The wrong sign is a code's, which passes for a forecast in the larger series.
                *faults += if view.middles()[expert] * mark.centre < 0.0 { 4 } else { 1 };
            }
        }
    }

    /// `least` is as for [`Outliers::close_minibatch`].
    #[inline(always)]
    pub fn close_minibatch<S: Simd>(&mut self, simd: S, rows: usize, least: [f64; 2]) {
        self.outliers.iter_mut().for_each(|outliers| outliers.close_minibatch(least));
        let mut short = Mask::splat(simd, false);
        for chunk in self.standing.chunks() {
            let standing = self.standing.get(simd, chunk);
            short |= standing.simd_lt(1.0) & standing.simd_gt(0.0);
        }
        if short.any_true() || !self.faults.is_empty() {
            self.faults.resize(self.standing.len(), [0; 2]);
            let healing = HEALING.powi(rows.min(10) as i32);
            for (standing, [far, faults]) in self.standing.iter_mut().zip(self.faults.drain(..)) {
                if 2 * faults > rows {
                    *standing =
                        (*standing * [1.0, 0.5, 0.25, 0.125][faults.min(3)]).max(LEAST_STANDING);
                } else if 2 * far <= rows {
                    *standing = (*standing * healing).min(1.0);
                }
            }
        }
    }

    pub fn add_expert(&mut self) {
        self.standing.push(1.0);
        self.outliers.iter_mut().for_each(Outliers::add_expert);
    }

    pub fn is_valid(&self, experts: usize) -> bool {
        self.standing.is_finite(experts)
            && self.standing.iter().all(|&standing| standing >= LEAST_STANDING)
            && !self.outliers.is_empty()
            && self.outliers.iter().all(|outliers| outliers.is_valid(experts))
    }
}
