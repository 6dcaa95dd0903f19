//! How a caller follows and stops long work.

use std::time::{Duration, Instant};

use crate::error::{Error, Foreign, Result};

pub(crate) const REPORT_EVERY: Duration = Duration::from_millis(50);

/// Is told the steps done, on the calling thread. An error stops the work.
pub type Observer<'a> = &'a mut dyn FnMut(usize) -> std::result::Result<(), Foreign>;

/// Calls an observer about twenty times a second, whatever a step costs.
pub struct Watch<'a> {
    observer: Option<Observer<'a>>,
    last_report: Option<Instant>,
    last_look: Option<Instant>,
    next_look: usize,
    stride: usize,
}

impl<'a> Watch<'a> {
    pub fn new(observer: Observer<'a>) -> Self {
        Self { observer: Some(observer), next_look: 1, ..Self::none() }
    }

    pub fn none() -> Self {
        Self {
            observer: None,
            last_report: None,
            last_look: None,
            next_look: usize::MAX,
            stride: 1,
        }
    }

    /// Cheap enough for every round: the clock is read only once in a stride.
    #[inline(always)]
    pub(crate) fn reached(&mut self, done: usize) -> Result<()> {
        if done < self.next_look { Ok(()) } else { self.look(done) }
    }

    #[cold]
    fn look(&mut self, done: usize) -> Result<()> {
        let now = Instant::now();
        let quick = self.last_look.replace(now).is_some_and(|last| now - last < REPORT_EVERY / 10);
        self.stride = if quick { (self.stride * 2).min(512) } else { 1 };
        self.next_look = done + self.stride;
        if now - *self.last_report.get_or_insert(now) < REPORT_EVERY {
            return Ok(());
        }
        self.last_report = Some(now);
        self.report(done)
    }

    pub(crate) fn report(&mut self, done: usize) -> Result<()> {
        let Some(observer) = &mut self.observer else { return Ok(()) };
        observer(done).map_err(|cause| Error::Stopped { done, cause })
    }
}
