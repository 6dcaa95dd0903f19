//! A growing set of objects that can be searched.
//!
//! Each object has a group and a reach. A search finds the objects that can matter to a newcomer:
//! its nearest in each group, and those that have it within their reach.

#[derive(Clone, Copy, Debug)]
pub(crate) struct Neighbor {
    pub index: usize,
    pub distance: f64,
}

/// The lists may hold more than was asked for. No object is in two of them.
#[derive(Default)]
pub(crate) struct Found {
    /// The nearest in each group, with all ties.
    pub nearest: Vec<Neighbor>,
    /// The rest of those that have the query within their inner reach.
    pub others: Vec<Neighbor>,
    /// Those that have it within their outer reach, with only a lower bound on the distance.
    pub unmeasured: Vec<Neighbor>,
}

impl Found {
    pub fn of_row(distances: impl Iterator<Item = f64>) -> Self {
        let nearest = distances.enumerate().map(|(index, distance)| Neighbor { index, distance });
        Self { nearest: nearest.collect(), ..Self::default() }
    }

    /// Those that matter, with exact distances. What matters at one distance must matter at any
    /// smaller one.
    pub fn select(
        &self,
        space: &dyn Space,
        query: Query,
        matters: impl Fn(Neighbor) -> bool,
    ) -> Vec<Neighbor> {
        let mut selected = Vec::new();
        for (list, measured) in
            [(&self.nearest, true), (&self.others, true), (&self.unmeasured, false)]
        {
            for &neighbor in list {
                if matters(neighbor) {
                    selected.push(if measured { neighbor } else { space.measure(query, neighbor) });
                }
            }
        }
        selected
    }
}

/// How near a newcomer must be to matter to an object: surely, and perhaps.
#[derive(Clone, Copy)]
pub(crate) struct Reach {
    pub inner: f64,
    pub outer: f64,
}

#[derive(Clone, Copy)]
pub(crate) enum Query<'a> {
    New(&'a [f64]),
    /// A stored object, among those numbered below `before`.
    Stored {
        index: usize,
        before: usize,
    },
}

pub(crate) trait Space: Send + Sync {
    fn len(&self) -> usize;

    /// Adds an object that has been checked. Its outer reach starts infinite.
    fn push(&mut self, object: &[f64], group: usize);

    fn set_reach(&mut self, _index: usize, _reach: Reach) {}

    /// The exact form of one of [`Found::unmeasured`].
    fn measure(&self, _query: Query, bound: Neighbor) -> Neighbor {
        bound
    }

    fn retain(&mut self, keep: &[bool]);

    fn search(&self, queries: &[Query], nearest: usize) -> Vec<Found>;
}

pub(crate) fn retain<T>(values: &mut Vec<T>, keep: &[bool]) {
    let mut keep = keep.iter();
    values.retain(|_| keep.next() == Some(&true));
}
