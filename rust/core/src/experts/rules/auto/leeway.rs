//! How far from the crowd each expert may be, and the trust that follows.

use serde::{Deserialize, Serialize};

use super::view::{Mark, View, WILD};
use crate::experts::loss::ROUNDING;
use crate::simd::*;

/// The least and the greatest leeway.
const LEEWAY: (f64, f64) = (0.125, 100.0);
/// How a leeway below 1 grows on a row near the crowd.
const HEALING: f64 = 1.25;

#[derive(Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Leeway {
    /// What each expert's distance is divided by.
    pub values: Vector,
    /// Counts the rows that have changed them.
    #[serde(skip)]
    pub changes: u64,
}

impl Leeway {
    pub fn new(experts: usize) -> Self {
        Self { values: Vector::filled(experts, 1.0), changes: 0 }
    }

    /// Sets each expert's trust, which falls as the square of its distance beyond `fence`.
    #[inline(always)]
    pub fn judge<S: Simd>(&self, simd: S, marks: &[Mark], fence: f64, view: &mut View) {
        let (zero, infinity) = (splat(simd, 0.0), splat(simd, f64::INFINITY));
        let (mut nearest, mut far) = (infinity, Mask::splat(simd, false));
        for chunk in view.trust.chunks() {
            let mut distance = zero;
            for (mark, values) in marks.iter().zip(&view.outline) {
                distance = distance.max((values.get(simd, chunk) - mark.centre).abs() / mark.unit);
            }
            let present = view.presence.get(simd, chunk).simd_gt(0.0);
            distance = present.select(distance.min(1e300), zero);
            view.distance.set(chunk, distance);
            let allowed = present.select(distance / self.values.get(simd, chunk), infinity);
            view.trust.set(chunk, allowed);
            nearest = nearest.min(allowed);
            far |= present & (distance.simd_gt(fence) | self.values.get(simd, chunk).simd_lt(1.0));
        }
        view.calm = !far.any_true();
        // Each set of quantiles can be wild in another feature, and someone must forecast.
        let stretch = if nearest.simd_le(WILD).any_true() { 1.0 } else { nearest.reduce_min() };
        let (mut low, mut high, mut counted) = (infinity, -infinity, 0);
        let mut least_trust = splat(simd, 1.0);
        let (least, greatest) = if marks.len() > 1 { (1, 2) } else { (0, 0) };
        for chunk in view.trust.chunks() {
            let distance = view.trust.get(simd, chunk);
            let counts = distance.simd_le((WILD * stretch).min(1e305));
            let nearness = if (counts & distance.simd_gt(fence * stretch)).any_true() {
                splat(simd, fence * stretch) / distance.max(fence * stretch)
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

    /// An expert gains leeway by being far out and right, and loses it by being far out and wrong.
    /// Says whether any was right.
    #[inline(always)]
    pub fn adjust<S: Simd>(
        &mut self,
        simd: S,
        centre: f64,
        fence: f64,
        view: &View,
        outcome: f64,
    ) -> bool {
        if view.calm {
            return false;
        }
        let (mut foreseen, mut kept) = (false, Mask::splat(simd, true));
        for chunk in self.values.chunks() {
            let (leeway, distance) = (self.values.get(simd, chunk), view.distance.get(simd, chunk));
            let far = distance.simd_gt(fence);
            let error = (view.middles().get(simd, chunk) - outcome).abs();
            let right = error.simd_lt((centre - outcome).abs() / 2.0);
            foreseen |= (far & right).any_true();
            let earned = distance.min(leeway * 2.0).min(LEEWAY.1).max(leeway);
            let plain = leeway.min(1.0);
            let set_aside = view.trust.get(simd, chunk).simd_eq(0.0);
            let lost = set_aside.select((plain * 0.5).max(LEEWAY.0), plain);
            let healed = (leeway * HEALING).min(1.0).max(leeway);
            let next = far.select(right.select(earned, lost), healed);
            let present = view.presence.get(simd, chunk).simd_gt(0.0);
            let next = present.select(next, leeway);
            kept &= next.simd_eq(leeway);
            self.values.set(chunk, next);
        }
        self.changes += u64::from(!kept.all_true());
        foreseen
    }

    pub fn add_expert(&mut self) {
        self.values.push(1.0);
    }

    pub fn is_valid(&self, experts: usize) -> bool {
        self.values.is_finite(experts) && self.values.iter().all(|&leeway| leeway >= LEEWAY.0)
    }
}
