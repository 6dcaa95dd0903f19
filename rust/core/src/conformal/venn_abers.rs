//! Venn-Abers probabilities for every possible score at once (Vovk, Petej and Fedorova, 2015).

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

/// `sizes` and `ones` count the examples at each distinct score, in rising order. Gives `(p0, p1)`:
/// `p0[k]` holds for a new score that k of those are at or below, and `p1[k]` for one that k are below.
pub fn venn_abers(sizes: &[u32], ones: &[u32]) -> Result<(Vec<f64>, Vec<f64>)> {
    ensure!(
        sizes.len() == ones.len() && sizes.iter().zip(ones).all(|(n, k)| 0 < *n && k <= n),
        "the counts of labels do not fit the counts of scores"
    );
    let groups = || sizes.iter().zip(ones).map(|(&n, &k)| (i64::from(n), i64::from(k)));
    let upper = blocks_with_a_one(groups()).into_iter().map(|(n, k)| k as f64 / n as f64);
    // Reversing the scores and swapping the labels turns one case into the other.
    let mirrored = blocks_with_a_one(groups().rev().map(|(n, k)| (n, n - k)));
    let lower = mirrored.into_iter().rev().map(|(n, k)| (n - k) as f64 / n as f64);
    Ok(([0.0].into_iter().chain(lower).collect(), upper.chain([1.0]).collect()))
}
