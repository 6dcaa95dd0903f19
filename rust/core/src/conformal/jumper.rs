//! The Simple Jumper: a martingale that grows when p-values are not independent and uniform.

use crate::error::ensure;
use crate::{Result, Watch};

fn log_sum(logs: &[f64]) -> f64 {
    let largest = logs.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    largest + logs.iter().map(|log| (log - largest).exp()).sum::<f64>().ln()
}

/// At each p-value a share `jump` of the capital is spread evenly over the bets, and then bet e
/// multiplies its own by `1 + e (p - 1/2)`. `log_capital` has a logarithm for each bet, and
/// `log_values` gets that of the total after each p-value.
pub fn simple_jumper(
    jump: f64,
    bets: &[f64],
    log_capital: &mut [f64],
    p_values: &[f64],
    log_values: &mut [f64],
    watch: &mut Watch,
) -> Result<()> {
    ensure!(!bets.is_empty() && bets.len() == log_capital.len(), "each bet needs its capital");
    let (mut total, spread) = (log_sum(log_capital), jump / bets.len() as f64);
    for (step, (p, log_value)) in p_values.iter().zip(log_values).enumerate() {
        for (log, bet) in log_capital.iter_mut().zip(bets) {
            let gain = 1.0 + bet * (p - 0.5);
            // Without jumps a share may be too small for a double, and yet recover.
            *log = match spread {
                0.0 => *log + gain.ln(),
                _ => total + (((1.0 - jump) * (*log - total).exp() + spread) * gain).ln(),
            };
        }
        total = log_sum(log_capital);
        *log_value = total;
        watch.reached(step + 1)?;
    }
    Ok(())
}
