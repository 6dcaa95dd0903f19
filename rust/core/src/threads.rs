//! The one gateway to threads.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError, mpsc};

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::watch::REPORT_EVERY;
use crate::{Error, Result, Watch};

/// This process's pool. A forked child inherits a pool without its threads, so it makes its own,
/// and the old one is leaked because dropping it would signal threads that do not exist.
fn pool() -> Result<&'static ThreadPool> {
    static POOL: Mutex<Option<(u32, &ThreadPool)>> = Mutex::new(None);
    let mut slot = POOL.lock().unwrap_or_else(PoisonError::into_inner);
    match *slot {
        Some((owner, pool)) if owner == std::process::id() => Ok(pool),
        _ => {
            let pool = ThreadPoolBuilder::new()
                .build()
                .map_err(|cause| Error::Invalid(format!("cannot start threads: {cause}")))?;
            Ok(slot.insert((std::process::id(), Box::leak(Box::new(pool)))).1)
        }
    }
}

/// The calls of [`watched`] and the [`Loop`]s that are under way.
static WATCHED: AtomicUsize = AtomicUsize::new(0);
static LOOPS: AtomicUsize = AtomicUsize::new(0);

/// Adds one to a count for as long as it lives.
struct Counted(&'static AtomicUsize);

impl Counted {
    fn among(count: &'static AtomicUsize) -> Self {
        count.fetch_add(1, Relaxed);
        Self(count)
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}

/// Long work that one thread can do, and that takes more only where it would hold up no other.
pub(crate) struct Loop(Counted);

impl Loop {
    pub fn start() -> Self {
        Self(Counted::among(&LOOPS))
    }

    /// Whether the pool has several threads, and nothing else to do.
    pub fn has_the_pool(&self) -> bool {
        self.0.0.load(Relaxed) == 1
            && WATCHED.load(Relaxed) == 0
            && pool().is_ok_and(|pool| pool.current_num_threads() > 1)
    }

    /// Each loop's part of so many threads.
    pub fn share_of(threads: usize) -> usize {
        (threads / LOOPS.load(Relaxed).max(1)).max(1)
    }
}

/// What workers share with the thread that watches them.
#[derive(Default)]
pub(crate) struct Progress {
    done: AtomicUsize,
    stop: AtomicBool,
}

impl Progress {
    /// Counts finished steps, and fails once the watcher has asked for a stop.
    pub fn advance(&self, steps: usize) -> Result<()> {
        let done = self.done.fetch_add(steps, Relaxed) + steps;
        if self.stop.load(Relaxed) {
            return Err(Error::Stopped { done, cause: "stopped".into() });
        }
        Ok(())
    }

    /// Runs a part of the work that tells a [`Watch`] how far it has come. Gives its result, and the
    /// steps that it told of.
    pub fn watch_part<T>(&self, work: impl FnOnce(&mut Watch) -> T) -> (T, usize) {
        let mut counted = 0;
        let mut count =
            |done: usize| Ok(self.advance(done - std::mem::replace(&mut counted, done))?);
        (work(&mut Watch::new(&mut count)), counted)
    }
}

/// Runs `work` in the pool, where parallel iterators may be used, while this thread watches.
pub(crate) fn watched<T: Send>(
    watch: &mut Watch,
    work: impl FnOnce(&Progress) -> Result<T> + Send,
) -> Result<T> {
    let (progress, _counted) = (&Progress::default(), Counted::among(&WATCHED));
    let (sender, receiver) = mpsc::channel();
    let mut stopped = None;
    let outcome = pool()?.in_place_scope(|scope| {
        scope.spawn(move |_| drop(sender.send(work(progress))));
        loop {
            match receiver.recv_timeout(REPORT_EVERY) {
                Ok(outcome) => return outcome,
                Err(mpsc::RecvTimeoutError::Timeout) if stopped.is_none() => {
                    stopped = watch.report(progress.done.load(Relaxed)).err();
                    progress.stop.store(stopped.is_some(), Relaxed);
                }
                Err(mpsc::RecvTimeoutError::Timeout) => {}
                Err(_) => return Err(Error::Invalid("a worker thread failed".into())),
            }
        }
    });
    stopped.map_or(outcome, |stop| Err(stop.having_done(progress.done.load(Relaxed))))
}
