//! The time loop.

use crate::simd::*;
use crate::{Result, Watch};

/// A model and a table of rounds for it to play.
pub(crate) trait Game {
    fn rounds(&self) -> usize;

    fn step<S: Simd>(&mut self, simd: S, round: usize) -> Result<()>;
}

/// Plays every round in order, on the best instruction set, until done, failed or stopped.
pub(crate) fn play(game: &mut impl Game, watch: &mut Watch) -> Result<()> {
    dispatch!(simd => play_on(simd, game, watch))
}

#[simd]
fn play_on<S: Simd, G: Game>(simd: S, game: &mut G, watch: &mut Watch) -> Result<()> {
    for round in 0..game.rounds() {
        watch.reached(round)?;
        game.step(simd, round)?;
    }
    Ok(())
}
