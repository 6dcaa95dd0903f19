//! What is kept of a forecast until its outcome comes: a head, the screen's marks, the offset's
//! proposal if the forecast is a point, and what was issued for each component.

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};

use super::guard::CANDIDATES;
use super::offset::Proposal;
use super::screen::Outlook;
use super::view::Mark;
use super::weightings::{AVERAGE, Members};
use crate::Result;
use crate::error::intact;
use crate::experts::loss::Loss;
use crate::experts::rule::Round;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Head {
    /// The turns that had been learned.
    pub turn: f64,
    pub outlook: Outlook,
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
    /// The forecasts that the guard chooses among.
    #[inline(always)]
    pub fn candidates(&self) -> [f64; CANDIDATES] {
        [self.members[AVERAGE], self.bank, self.bank + self.correction]
    }
}

/// A memo that is being written.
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
        values.resize(sizes(round).iter().sum(), 0.0);
        Self::over(round, values)
    }

    /// `values` are those of a memo for this round.
    #[inline(always)]
    pub fn over(round: &Round, values: &'a mut [f64]) -> Self {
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
        let sizes @ [head, marks, proposal, _] = sizes(round);
        intact(values.len() == sizes.iter().sum(), "waiting row")?;
        let (head, rest) = values.split_at(head);
        let (marks, rest) = rest.split_at(marks);
        let (proposal, issued) = rest.split_at(proposal);
        Ok(Self {
            head: &cast_slice(head)[0],
            marks: cast_slice(marks),
            proposal: cast_slice(proposal).first(),
            issued: cast_slice(issued),
        })
    }
}
