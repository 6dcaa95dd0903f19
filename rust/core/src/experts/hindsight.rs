//! The best choices after the fact. In a table of losses, NaN means asleep.

use crate::error::ensure;
use crate::{Matrix, Result, Watch};

/// The most bytes that the record of choices may take.
const CHOICES_LIMIT: usize = 4 << 30;

/// The sequence of awake experts with the least total loss and at most `switches` switches, or
/// `None` if there is no such sequence. A round in which all sleep costs nothing and binds nobody.
pub fn best_sequence(
    losses: Matrix,
    switches: usize,
    watch: &mut Watch,
) -> Result<Option<Vec<usize>>> {
    let (rounds, experts) = (losses.rows(), losses.columns());
    let layers = switches.min(rounds.saturating_sub(1)) + 1;
    let words = experts.div_ceil(64);
    let size = (rounds * layers).saturating_mul(8 * words + 4);
    ensure!(
        size <= CHOICES_LIMIT,
        "{rounds} rounds with {switches} switches need {} GB; allow fewer switches",
        size >> 30
    );
    ensure!(experts > 0, "there are no experts");

    // NaN is "impossible", which must rank behind an infinite loss.
    let better = |a: f64, b: f64| a < b || (b.is_nan() && !a.is_nan());
    let leader = |totals: &[f64]| {
        (0..experts).fold(
            0,
            |best, expert| if better(totals[expert], totals[best]) { expert } else { best },
        )
    };
    let mut totals = vec![vec![0.0; experts]; layers];
    let mut switched = vec![0u64; rounds * layers * words];
    let mut sources = vec![0u32; rounds * layers];
    for round in 0..rounds {
        watch.reached(round)?;
        let row = losses.row(round);
        if row.iter().all(|loss| loss.is_nan()) {
            continue;
        }
        for layer in (0..layers).rev() {
            let cell = round * layers + layer;
            let source = layer.checked_sub(1).map(|fewer| leader(&totals[fewer]));
            let offer = source.map_or(f64::NAN, |source| totals[layer - 1][source]);
            sources[cell] = source.unwrap_or(0) as u32;
            for (expert, total) in totals[layer].iter_mut().enumerate() {
                if better(offer, *total) {
                    *total = offer;
                    switched[cell * words + expert / 64] |= 1 << (expert % 64);
                }
                *total += row[expert];
            }
        }
    }

    let mut layer = layers - 1;
    let mut expert = leader(&totals[layer]);
    if totals[layer][expert].is_nan() {
        return Ok(None);
    }
    let mut sequence = vec![0; rounds];
    for round in (0..rounds).rev() {
        sequence[round] = expert;
        let cell = round * layers + layer;
        if switched[cell * words + expert / 64] >> (expert % 64) & 1 == 1 {
            (expert, layer) = (sources[cell] as usize, layer - 1);
        }
    }
    Ok(Some(sequence))
}

/// The learner's regret against one expert in one round: 0 if either did not play, or if both
/// lost infinitely.
fn regret(learner: f64, expert: f64) -> f64 {
    let regret = learner - expert;
    if regret.is_nan() { 0.0 } else { regret }
}

/// The regret against each expert, over the rounds in which it is awake.
pub fn regrets(learner: &[f64], losses: Matrix) -> Result<Vec<f64>> {
    ensure!(
        learner.len() == losses.rows(),
        "{} learner's losses for {} rounds",
        learner.len(),
        losses.rows()
    );
    let mut sums = vec![0.0; losses.columns()];
    for (round, &own) in learner.iter().enumerate() {
        for (sum, &loss) in sums.iter_mut().zip(losses.row(round)) {
            *sum += regret(own, loss);
        }
    }
    // An expert that lost infinitely in a round where the learner did not is no rival.
    Ok(sums.into_iter().map(|sum| if sum.is_nan() { f64::NEG_INFINITY } else { sum }).collect())
}

/// `(regret, first round, one past the last round, expert)` of the interval with most regret.
pub fn worst_interval(learner: &[f64], losses: Matrix) -> Result<(f64, usize, usize, usize)> {
    ensure!(
        learner.len() == losses.rows(),
        "{} learner's losses for {} rounds",
        learner.len(),
        losses.rows()
    );
    let mut worst = (f64::NEG_INFINITY, 0, 0, 0);
    let mut open = vec![(0.0, 0); losses.columns()];
    for (round, &own) in learner.iter().enumerate() {
        for (expert, ((sum, start), &loss)) in open.iter_mut().zip(losses.row(round)).enumerate() {
            if *sum <= 0.0 {
                (*sum, *start) = (0.0, round);
            }
            *sum += regret(own, loss);
            if *sum > worst.0 && !loss.is_nan() {
                worst = (*sum, *start, round + 1, expert);
            }
        }
    }
    Ok(worst)
}
