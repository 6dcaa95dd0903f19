//! What is kept of a forecast until its outcome comes: a head, the screen's marks, the offset's
//! proposal if the forecast is a point, what was issued for each component, and a tail.
//!
//! After the tail comes a point's season or the challenger's calibration, if there is one. A row
//! that an earlier release issued ends before the tail.

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};

use super::guard::CANDIDATES;
use super::screen::{Alarms, Outlook};
use super::view::Mark;
use crate::Result;
use crate::error::intact;
use crate::experts::loss::Loss;
use crate::experts::rule::Round;
use crate::notes::recall_any;
use crate::simd::WIDTH;

/// The plain average, a spare lane, the interquartile means under weightings 1 and 2, the
/// challenge, and the means under weightings 3 to 5. Saved rows fix this order.
pub type Members = [f64; WIDTH];
pub const AVERAGE: usize = 0;
pub const CHALLENGE: usize = 4;

/// The offset's features: three means of past errors, the step to the last outcome, and a constant.
pub const FEATURES: usize = 5;

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Proposal {
    /// 0 if the task has had no error yet.
    pub unit: f64,
    /// All but the constant.
    pub features: [f64; FEATURES - 1],
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Head {
    /// The minibatches that had been learned.
    pub minibatch: f64,
    pub outlook: Outlook,
}

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Tail {
    /// The challenger's share, and the guard's weight on the two candidates that take it.
    pub share: f64,
    pub bold: f64,
    pub alarms: Alarms,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Issued {
    pub members: Members,
    pub bank: f64,
    pub correction: f64,
    pub guarded: f64,
}

impl Issued {
    /// How far the challenger would move the bank's forecast.
    #[inline(always)]
    pub fn challenge(&self) -> f64 {
        self.members[CHALLENGE]
    }

    #[inline(always)]
    pub fn set_challenge(&mut self, change: f64) {
        self.members[CHALLENGE] = if change.abs() < 1e290 { change } else { 0.0 };
    }

    /// The bank's forecast, after the challenger has had this share.
    #[inline(always)]
    pub fn challenged(&self, share: f64) -> f64 {
        self.bank + share * self.challenge()
    }

    /// The forecasts that the guard chooses among.
    #[inline(always)]
    pub fn candidates(&self, share: f64) -> [f64; CANDIDATES] {
        let bank = self.challenged(share);
        [self.members[AVERAGE], bank, bank + self.correction]
    }
}

/// A memo that is being written, up to its tail.
pub struct Memo<'a> {
    pub head: &'a mut Head,
    pub marks: &'a mut [Mark],
    pub proposal: Option<&'a mut Proposal>,
    pub issued: &'a mut [Issued],
}

/// A memo that has come back.
pub struct Recalled<'a> {
    pub head: &'a Head,
    pub marks: &'a [Mark],
    pub proposal: Option<&'a Proposal>,
    pub issued: &'a [Issued],
    /// All zeros if there was none.
    pub tail: Tail,
    pub rest: &'a [f64],
}

/// The number of doubles in each of the four parts.
#[inline(always)]
fn sizes(round: &Round) -> [usize; 4] {
    let (marks, proposals) = match round.loss {
        Loss::Quantiles(_) => (3, 0),
        loss if loss.is_point() => (1, 1),
        _ => (0, 0),
    };
    let components = round.forecasts.components.len();
    [
        size_of::<Head>(),
        marks * size_of::<Mark>(),
        proposals * size_of::<Proposal>(),
        components * size_of::<Issued>(),
    ]
    .map(|bytes| bytes / size_of::<f64>())
}

impl<'a> Memo<'a> {
    #[inline(always)]
    pub fn blank(round: &Round, values: &'a mut Vec<f64>) -> Self {
        values.clear();
        Self::sized(round, values)
    }

    /// Keeps what `values` hold, up to the tail.
    #[inline(always)]
    pub fn sized(round: &Round, values: &'a mut Vec<f64>) -> Self {
        values.resize(sizes(round).iter().sum(), 0.0);
        let [head, marks, proposal, _] = sizes(round);
        let (head, rest) = values.split_at_mut(head);
        let (marks, rest) = rest.split_at_mut(marks);
        let (proposal, issued) = rest.split_at_mut(proposal);
        Self {
            head: &mut cast_slice_mut(head)[0],
            marks: cast_slice_mut(marks),
            proposal: cast_slice_mut(proposal).first_mut(),
            issued: cast_slice_mut(issued),
        }
    }
}

impl<'a> Recalled<'a> {
    #[inline(always)]
    pub fn read(round: &Round, values: &'a [f64]) -> Result<Self> {
        let sizes @ [head, marks, proposal, issued] = sizes(round);
        intact(values.len() >= sizes.iter().sum(), "waiting row")?;
        let (head, rest) = values.split_at(head);
        let (marks, rest) = rest.split_at(marks);
        let (proposal, rest) = rest.split_at(proposal);
        let (issued, mut rest) = rest.split_at(issued);
        Ok(Self {
            head: &cast_slice(head)[0],
            marks: cast_slice(marks),
            proposal: cast_slice(proposal).first(),
            issued: cast_slice(issued),
            tail: recall_any(&mut rest)?.unwrap_or_default(),
            rest,
        })
    }
}
