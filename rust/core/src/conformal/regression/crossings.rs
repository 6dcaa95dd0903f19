//! From the labels at which a new example's residual passes each other's, to ranks and intervals.

/// An error rate as a fraction, so that no rounding moves an order statistic.
#[derive(Clone, Copy, Debug)]
pub struct Level {
    pub numerator: u64,
    pub denominator: std::num::NonZeroU64,
}

impl Level {
    /// `floor(level * count / 2)`.
    fn half_of(self, count: usize) -> usize {
        let product = u128::from(self.numerator) * count as u128;
        (product / (2 * u128::from(self.denominator.get()))).min(count as u128) as usize
    }
}

#[derive(Default)]
pub(super) struct Crossings {
    /// The labels past which the new residual is above another. Infinite if it always or never is.
    pub rising: Vec<f64>,
    /// The labels past which it is below another. Only objects of high leverage have any.
    pub falling: Vec<f64>,
    /// How many residuals equal it whatever the label.
    pub tied: usize,
    /// What rounding may have moved a crossing by. Labels this close to one are on it.
    pub slack: f64,
}

impl Crossings {
    pub fn clear(&mut self) {
        self.rising.clear();
        self.falling.clear();
        self.tied = 0;
    }

    fn others(&self) -> usize {
        self.rising.len() + self.falling.len() + self.tied
    }

    /// How many other residuals are below the new one under this label, and how many above.
    #[inline(always)]
    pub fn sides(&self, label: f64) -> [f64; 2] {
        let (low, high) = (label - self.slack, label + self.slack);
        let before = |labels: &[f64]| labels.iter().filter(|&&at| at < low).count();
        let after = |labels: &[f64]| labels.iter().filter(|&&at| at > high).count();
        [before(&self.rising) + after(&self.falling), after(&self.rising) + before(&self.falling)]
            .map(|count| count as f64)
    }

    /// The hull of the labels whose two one-sided p-values are both above half the level.
    pub fn interval(&mut self, level: Level) -> Option<[f64; 2]> {
        // So many other residuals must be on each side, or equal.
        let needed = level.half_of(self.others() + 1).saturating_sub(self.tied);
        let count = self.rising.len();
        let [lower, upper] = if needed == 0 {
            [f64::NEG_INFINITY, f64::INFINITY]
        } else if self.falling.is_empty() && 2 * needed <= count {
            let (_, &mut lower, rest) =
                self.rising.select_nth_unstable_by(needed - 1, f64::total_cmp);
            [lower, *rest.select_nth_unstable_by(count - 2 * needed, f64::total_cmp).1]
        } else {
            self.sweep(needed)?
        };
        Some([lower - self.slack, upper + self.slack])
    }

    /// The set is closed, so that its ends are among the crossings and the infinities.
    fn sweep(&mut self, needed: usize) -> Option<[f64; 2]> {
        self.rising.sort_unstable_by(f64::total_cmp);
        self.falling.sort_unstable_by(f64::total_cmp);
        let until = |labels: &[f64], v: f64| labels.partition_point(|&at| at <= v + self.slack);
        let from = |labels: &[f64], v: f64| {
            labels.len() - labels.partition_point(|&at| at < v - self.slack)
        };
        let conforms = |label: &f64| {
            let label = label.clamp(f64::MIN, f64::MAX);
            until(&self.rising, label) + from(&self.falling, label) >= needed
                && from(&self.rising, label) + until(&self.falling, label) >= needed
        };
        let ends = [f64::NEG_INFINITY, f64::INFINITY];
        let inside = self.rising.iter().chain(&self.falling).chain(&ends).copied().filter(conforms);
        inside.map(|label| [label, label]).reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])])
    }

    /// The jumps of the predictive distribution, if no crossing falls. Rank r is the r-th smallest,
    /// and -r the same with residuals that are always tied put first and not last.
    pub fn jumps(&mut self, ranks: &[i64], jumps: &mut [f64]) {
        self.rising.sort_unstable_by(f64::total_cmp);
        for (jump, &rank) in jumps.iter_mut().zip(ranks) {
            let skipped = if rank < 0 { self.tied } else { 0 };
            *jump = match (rank.unsigned_abs() as usize).checked_sub(skipped + 1) {
                Some(index) => self.rising.get(index).copied().unwrap_or(f64::INFINITY),
                None => f64::NEG_INFINITY,
            };
        }
    }
}
