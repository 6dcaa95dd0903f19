//! The least of a positive definite quadratic form, over weights that are not negative and sum to 1.
//!
//! They are proportional to the v >= 0 that minimises v'Qv / 2 - sum(v), which the active-set
//! method of Lawson and Hanson finds.

/// Starts from the weights `start`. Gives `None` if the matrix is not positive definite.
pub fn least_on_simplex(matrix: &[f64], start: &[f64]) -> Option<Vec<f64>> {
    let (size, mut point) =
        (start.len(), start.iter().map(|weight| weight.max(0.0)).collect::<Vec<_>>());
    let mut free: Vec<usize> = (0..size).filter(|&index| start[index] > 0.0).collect();
    for _ in 0..4 * size {
        let target = solve(matrix, size, &free)?;
        let room = |(&index, &target): (&usize, &f64)| {
            (target <= 0.0).then(|| (point[index] / (point[index] - target), index))
        };
        let blocked = free.iter().zip(&target).filter_map(room).min_by(|a, b| a.0.total_cmp(&b.0));
        let step = blocked.map_or(1.0, |(step, _)| step);
        for (&index, target) in free.iter().zip(target) {
            point[index] = point[index] * (1.0 - step) + target * step;
        }
        if let Some((_, index)) = blocked {
            point[index] = 0.0;
            free.retain(|&other| other != index);
            continue;
        }
        let descent = |index: usize| {
            let row = matrix[index * size..].iter().zip(&point);
            (1.0 - row.map(|(entry, value)| entry * value).sum::<f64>(), index)
        };
        let fixed = (0..size).filter(|&index| point[index] == 0.0);
        match fixed.map(descent).max_by(|a, b| a.0.total_cmp(&b.0)) {
            Some((descent, index)) if descent > 1e-12 => free.push(index),
            _ => break,
        }
    }
    let total: f64 = point.iter().sum();
    (total > 0.0 && total.is_finite()).then(|| point.iter().map(|value| value / total).collect())
}

/// Solves Qv = 1 in the rows and columns `free`, by Gaussian elimination on the upper triangle.
fn solve(matrix: &[f64], size: usize, free: &[usize]) -> Option<Vec<f64>> {
    let (count, width) = (free.len(), free.len() + 1);
    let mut rows = Vec::with_capacity(count * width);
    for row in free {
        rows.extend(free.iter().map(|column| matrix[row * size + column]));
        rows.push(1.0);
    }
    for pivot in 0..count {
        let (leading, rest) = rows[pivot * width..].split_at_mut(width);
        let inverse =
            Some(leading[pivot]).filter(|pivot| *pivot > 0.0 && pivot.is_finite())?.recip();
        for (index, row) in (pivot + 1..).zip(rest.chunks_exact_mut(width)) {
            let factor = leading[index] * inverse;
            row[index..].iter_mut().zip(&leading[index..]).for_each(|(x, y)| *x -= factor * y);
        }
    }
    let mut solution = vec![0.0; count];
    for (index, row) in rows.chunks_exact(width).enumerate().rev() {
        let known: f64 = row[index..].iter().zip(&solution[index..]).map(|(x, y)| x * y).sum();
        solution[index] = (row[count] - known) / row[index];
    }
    Some(solution)
}
