//! The sketches of stored points, laid out in panels for the kernels.

use fearless_simd::f32x16;
use rayon::prelude::*;

use super::screen::{Screen, Sketch};
use crate::simd::tiles::{PANEL, Words};
use crate::simd::*;

/// One group's points.
#[derive(Clone, Default)]
pub(super) struct Shelf {
    pub panels: Vec<Panel>,
    pub fine: Sketches,
    /// Those of the points' shadows, if they have any.
    pub coarse: Sketches,
}

#[derive(Clone, Default)]
#[repr(C, align(64))]
pub(super) struct Panel {
    pub outer_reaches: [f32; PANEL],
    pub inner_reaches: [f32; PANEL],
    pub members: [u32; PANEL],
    pub len: usize,
}

impl Shelf {
    /// Of the members 0, 1, 2, ..., laid out on all threads. `coarse` may be empty.
    pub fn of(fine: &[&Sketch], coarse: &[&Sketch]) -> Self {
        let (fine, coarse) = (Sketches::of(fine), Sketches::of(coarse));
        let mut shelf = Self { panels: Vec::new(), fine, coarse };
        (0..shelf.fine.len()).for_each(|member| shelf.enrol(member, member));
        shelf
    }

    /// Returns the point's position. Members must come in rising order.
    pub fn push(&mut self, member: usize, sketch: &Sketch) -> usize {
        let position = self.fine.len();
        self.enrol(member, position);
        self.fine.push(sketch);
        position
    }

    fn enrol(&mut self, member: usize, position: usize) {
        self.panels.resize_with(position / PANEL + 1, Panel::default);
        let panel = &mut self.panels[position / PANEL];
        panel.members[panel.len] = member as u32;
        panel.len += 1;
    }

    /// The panels with a member below `before`, starting next to member `home`. In data that is
    /// arranged, or that drifts, this finds a tight cutoff at once.
    #[inline]
    pub fn outward(&self, home: usize, before: usize) -> impl Iterator<Item = usize> {
        let below = |end| self.panels.partition_point(|panel| (panel.members[0] as usize) < end);
        let start = below(home.min(before));
        (start..below(before)).chain((0..start).rev())
    }
}

#[derive(Clone, Default)]
pub(super) struct Sketches {
    len: usize,
    /// The words in a sketch.
    depth: usize,
    heads: Vec<Heads>,
    /// Panel after panel.
    words: Vec<Words>,
}

#[derive(Clone, Default)]
#[repr(C, align(64))]
struct Heads {
    bases: [f32; PANEL],
    units: [f32; PANEL],
    slacks: [f32; PANEL],
}

fn put(sketch: &Sketch, heads: &mut Heads, words: &mut [Words], lane: usize) {
    let Heads { bases, units, slacks } = heads;
    (bases[lane], units[lane], slacks[lane]) = (sketch.base, sketch.unit, sketch.slack);
    words.iter_mut().zip(&sketch.words).for_each(|(words, &word)| words.0[lane] = word);
}

impl Sketches {
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn depth(&self) -> usize {
        self.depth
    }

    fn of(sketches: &[&Sketch]) -> Self {
        let Some(depth) = sketches.first().map(|sketch| sketch.words.len()) else {
            return Self::default();
        };
        let mut heads = vec![Heads::default(); sketches.len().div_ceil(PANEL)];
        let mut words = vec![Words::default(); heads.len() * depth];
        let panels = heads.par_iter_mut().zip(words.par_chunks_mut(depth));
        panels.zip(sketches.par_chunks(PANEL)).for_each(|((heads, words), sketches)| {
            (0..).zip(sketches).for_each(|(lane, sketch)| put(sketch, heads, words, lane));
        });
        Self { len: sketches.len(), depth, heads, words }
    }

    fn push(&mut self, sketch: &Sketch) {
        let (panel, lane) = (self.len / PANEL, self.len % PANEL);
        (self.len, self.depth) = (self.len + 1, sketch.words.len());
        self.heads.resize_with(panel + 1, Heads::default);
        self.words.resize((panel + 1) * self.depth, Words::default());
        put(sketch, &mut self.heads[panel], &mut self.words[panel * self.depth..], lane);
    }

    pub fn get(&self, position: usize) -> Option<Sketch> {
        let (panel, lane) = (position / PANEL, position % PANEL);
        (position < self.len).then(|| Sketch {
            words: self.words(panel).iter().map(|words| words.0[lane]).collect(),
            unit: self.heads[panel].units[lane],
            base: self.heads[panel].bases[lane],
            slack: self.heads[panel].slacks[lane],
        })
    }

    #[inline]
    pub fn words(&self, panel: usize) -> &[Words] {
        &self.words[panel * self.depth..][..self.depth]
    }

    #[inline]
    pub fn slacks(&self, panel: usize) -> &[f32; PANEL] {
        &self.heads[panel].slacks
    }

    /// Lower bounds on the levels between each query and each point of a panel.
    #[inline(always)]
    pub fn lowers<S: Simd, const N: usize>(
        &self,
        simd: S,
        screen: &Screen,
        panel: usize,
        queries: [&Sketch; N],
    ) -> [f32x16<S>; N] {
        let words = std::array::from_fn(
            #[inline(always)]
            |query| &queries[query].words[..],
        );
        let mut levels = screen.tile(simd, words, self.words(panel));
        let bases = f32x16::load_array_ref(simd, &self.heads[panel].bases);
        let units = f32x16::load_array_ref(simd, &self.heads[panel].units);
        for (level, query) in levels.iter_mut().zip(queries) {
            *level = level.mul_add(units * query.unit, bases + query.base);
        }
        levels
    }
}
