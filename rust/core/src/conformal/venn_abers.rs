//! Venn-Abers probabilities for every possible score at once (Vovk, Petej and Fedorova, 2015).

use std::hint::select_unpredictable;

use crate::Result;
use crate::error::ensure;

/// A point of the cumulative sum diagram: examples so far, and labels of 1 among them.
type Point = (i64, i64);

/// Positive if `c` is above the line from `a` to `b`.
fn turn(a: Point, b: Point, c: Point) -> i128 {
    i128::from(b.0 - a.0) * i128::from(c.1 - a.1) - i128::from(b.1 - a.1) * i128::from(c.0 - a.0)
}

/// For each group, the size and the ones of its isotonic block once one more 1 joins the group.
fn blocks_with_a_one(groups: impl Iterator<Item = Point>) -> Vec<Point> {
    let mut diagram = vec![(0, 0)];
    let mut sum = (0, 0);
    for (size, ones) in groups {
        sum = (sum.0 + size, sum.1 + ones);
        diagram.push(sum);
    }
    // The lower hull with the new example first. Its leftmost corner ends up on top.
    let mut hull: Vec<Point> = Vec::new();
    let push = |hull: &mut Vec<Point>, point| {
        while matches!(hull[..], [.., next, top] if turn(point, top, next) <= 0) {
            hull.pop();
        }
        hull.push(point);
    };
    for &point in diagram.iter().rev().chain(&[(-1, -1)]) {
        push(&mut hull, point);
    }
    let mut blocks = Vec::new();
    for &(size, ones) in &diagram[1..] {
        let [.., end, start] = hull[..] else { break };
        blocks.push((end.0 - start.0, end.1 - start.1));
        // The new example moves past this group, which lowers one point.
        let moved = (size - 1, ones - 1);
        if turn(start, end, moved) < 0 {
            hull.pop();
            push(&mut hull, moved);
        }
    }
    blocks
}

/// Searches run this many abreast, so that each waits for memory while the others do.
const ABREAST: usize = 8;

pub struct VennAbers {
    scores: Vec<f64>,
    /// `lower[k]` is p0 for a new score that k of `scores` are at or below.
    lower: Vec<f64>,
    /// `upper[k]` is p1 for one that k are below.
    upper: Vec<f64>,
}

impl VennAbers {
    /// `sizes` and `ones` count the examples at each of the distinct, rising `scores`.
    pub fn new(scores: &[f64], sizes: &[u32], ones: &[u32]) -> Result<Self> {
        ensure!(
            !scores.is_empty() && !scores[0].is_nan() && scores.is_sorted_by(|a, b| a < b),
            "the scores must be distinct and in order"
        );
        ensure!(
            [sizes.len(), ones.len()] == [scores.len(); 2]
                && sizes.iter().zip(ones).all(|(n, k)| 0 < *n && k <= n),
            "the counts of labels do not fit the counts of scores"
        );
        let groups = || sizes.iter().zip(ones).map(|(&n, &k)| (i64::from(n), i64::from(k)));
        let upper = blocks_with_a_one(groups()).into_iter().map(|(n, k)| k as f64 / n as f64);
        // Reversing the scores and swapping the labels turns one case into the other.
        let mirrored = blocks_with_a_one(groups().rev().map(|(n, k)| (n, n - k)));
        let lower = mirrored.into_iter().rev().map(|(n, k)| (n - k) as f64 / n as f64);
        Ok(Self {
            scores: scores.to_vec(),
            lower: [0.0].into_iter().chain(lower).collect(),
            upper: upper.chain([1.0]).collect(),
        })
    }

    /// `[p0, p1]` for each new score.
    pub fn bounds(&self, scores: &[f64], bounds: &mut [[f64; 2]]) {
        for (scores, bounds) in scores.chunks(ABREAST).zip(bounds.chunks_mut(ABREAST)) {
            let (mut starts, mut length) = ([0; ABREAST], self.scores.len());
            while length > 1 {
                let half = length / 2;
                for (start, &score) in starts.iter_mut().zip(scores) {
                    let middle = *start + half;
                    *start = select_unpredictable(self.scores[middle] <= score, middle, *start);
                }
                length -= half;
            }
            for ((start, &score), bounds) in starts.into_iter().zip(scores).zip(bounds) {
                let known = self.scores[start];
                let (reached, passed) = (usize::from(known <= score), usize::from(known < score));
                *bounds = [self.lower[start + reached], self.upper[start + passed]];
            }
        }
    }
}
