//! Work in blocks, each prepared on any thread and then finished in order.
//!
//! A thread finishes the block that it prepared. Moving a model between cores costs far less than
//! moving what was prepared for it.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use rayon::prelude::*;

use crate::{Error, Result};

/// How long a thread spins for its turn, which usually comes sooner than a sleeping thread wakes.
/// After that it takes over the block that is due, whose own thread may have lost its core.
const PATIENCE: Duration = Duration::from_micros(200);
/// The looks at the turn between two at the clock.
const SPINS: usize = 32;
/// The turn, once a block has failed.
const OVER: usize = usize::MAX;

/// A value with cache lines of its own, so that writing it does not slow other threads.
#[derive(Default)]
#[repr(align(128))]
struct Apart<T>(T);

/// Working space for each thread, kept from one run to the next.
#[derive(Default)]
pub(crate) struct Relay<Desk> {
    desks: Vec<Apart<Desk>>,
}

impl<Desk: Default + Send> Relay<Desk> {
    /// A block may be prepared more than once, and is finished once. More than one thread may be
    /// asked for only within [`crate::threads::watched`].
    #[inline(always)]
    pub fn run(
        &mut self,
        threads: usize,
        blocks: usize,
        prepare: impl Fn(&mut Desk, usize) -> Result<()> + Sync,
        finish: impl FnMut(&mut Desk, usize) -> Result<()> + Send,
    ) -> Result<()> {
        self.run_then(threads, blocks, prepare, finish, |_, ()| ())
    }

    /// [`Self::run`], with `then` for what `finish` leaves that need not hold up the next block.
    #[inline(always)]
    pub fn run_then<Left>(
        &mut self,
        threads: usize,
        blocks: usize,
        prepare: impl Fn(&mut Desk, usize) -> Result<()> + Sync,
        mut finish: impl FnMut(&mut Desk, usize) -> Result<Left> + Send,
        then: impl Fn(&mut Desk, Left) + Sync,
    ) -> Result<()> {
        if self.desks.len() < threads.max(1) {
            self.desks.resize_with(threads.max(1), Apart::default);
        }
        if threads > 1 {
            return together(&mut self.desks[..threads], blocks, &prepare, &mut finish, &then);
        }
        let Apart(desk) = &mut self.desks[0];
        for block in 0..blocks {
            prepare(desk, block)?;
            finish(desk, block).map(|left| then(desk, left))?;
        }
        Ok(())
    }
}

fn together<Desk: Send, Left>(
    desks: &mut [Apart<Desk>],
    blocks: usize,
    prepare: &(dyn Fn(&mut Desk, usize) -> Result<()> + Sync),
    finish: &mut (dyn FnMut(&mut Desk, usize) -> Result<Left> + Send),
    then: &(dyn Fn(&mut Desk, Left) + Sync),
) -> Result<()> {
    // The first block that no thread has taken, and the first that is not finished.
    let [Apart(untaken), Apart(turn)] = &<[Apart<AtomicUsize>; 2]>::default();
    let Apart(finish) = &Apart(Mutex::new(finish));
    let finish_if_due = |desk: &mut Desk, block: usize, prepared: Result<()>| {
        let mut finish =
            finish.lock().map_err(|_| Error::Invalid("a worker thread failed".into()))?;
        if turn.load(SeqCst) != block {
            return Ok(());
        }
        let outcome = prepared.and_then(|()| finish(desk, block));
        let next = if outcome.is_ok() { block + 1 } else { OVER };
        turn.store(next, SeqCst);
        drop(finish);
        outcome.map(|left| then(desk, left))
    };
    // The block that is overdue, or `None` once `block` is due or past.
    let wait_for = |block: usize, patience: Duration| {
        let (mut due, mut since) = (turn.load(SeqCst), None);
        while due < block {
            if since.get_or_insert_with(Instant::now).elapsed() > patience {
                return Some(due);
            }
            for _ in 0..SPINS {
                std::hint::spin_loop();
                if turn.load(SeqCst) != due {
                    break;
                }
            }
            let latest = turn.load(SeqCst);
            (due, since) = (latest, since.filter(|_| latest == due));
        }
        None
    };
    desks.par_iter_mut().try_for_each(|Apart(desk)| {
        while let own = untaken.fetch_add(1, SeqCst)
            && own < blocks
            && turn.load(SeqCst) != OVER
        {
            let mut block = own;
            while turn.load(SeqCst) <= own {
                let start = Instant::now();
                let prepared = prepare(desk, block);
                block = match wait_for(block, PATIENCE + 2 * start.elapsed()) {
                    Some(overdue) => overdue,
                    None => finish_if_due(desk, block, prepared).map(|()| own)?,
                };
            }
        }
        Ok(())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The blocks as they were finished, on four threads of which some stall.
    fn finished(failing: Option<usize>) -> (Result<()>, Vec<usize>) {
        let (mut order, pool) = (Vec::new(), rayon::ThreadPoolBuilder::new().num_threads(4));
        let prepare = |desk: &mut usize, block: usize| {
            *desk = block;
            if block % 50 == 7 {
                std::thread::sleep(10 * PATIENCE);
            }
            if failing == Some(block) { Err(Error::Invalid("failed".into())) } else { Ok(()) }
        };
        let outcome = pool.build().expect("threads").install(|| {
            Relay::default().run(4, 300, prepare, |&mut desk, block| {
                assert_eq!(desk, block);
                order.push(block);
                Ok(())
            })
        });
        (outcome, order)
    }

    #[test]
    fn blocks_are_finished_once_and_in_order() {
        let (outcome, order) = finished(None);
        assert!(outcome.is_ok() && order.into_iter().eq(0..300));
    }

    #[test]
    fn all_blocks_before_a_failure_are_finished_and_none_after() {
        let (outcome, order) = finished(Some(120));
        assert!(outcome.is_err() && order.into_iter().eq(0..120));
    }
}
