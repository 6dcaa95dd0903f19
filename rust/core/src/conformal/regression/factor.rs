//! A ridge fit as the triangle of a QR factorisation, kept up by plane rotations. Unlike an updated
//! inverse it does not drift, and it never squares the condition number.

/// Without a penalty, a column is a combination of earlier ones while what is left of it is below
/// this share of its spread,
const DEPENDENT: f64 = 1e-10;
/// or below this share of its offset, which is all that rounding can have left.
const ROUNDING: f64 = 1e-14;

/// Rows hold an object's values and then its label, each less its origin.
#[derive(Clone)]
pub(super) struct Factor {
    /// `R`, with `Q'y` as a last column. A dependent column has a row of zeros.
    triangle: Vec<f64>,
    /// What counts as zero in each column.
    floors: Vec<f64>,
    width: usize,
    pub rows: usize,
}

impl Factor {
    pub fn new(penalties: &[f64], origin: &[f64]) -> Self {
        let width = penalties.len();
        let mut triangle = vec![0.0; width * (width + 1)];
        for (column, penalty) in penalties.iter().enumerate() {
            triangle[column * (width + 2)] = penalty.sqrt();
        }
        let floors = origin.iter().map(|offset| ROUNDING * offset.abs()).collect();
        Self { triangle, floors, width, rows: 0 }
    }

    /// Row `index` of the triangle, from the diagonal on.
    #[inline(always)]
    pub fn upper(&self, index: usize) -> &[f64] {
        &self.triangle[index * (self.width + 2)..][..self.width + 1 - index]
    }

    /// Uses `row` up, and gives the novelty that it had.
    pub fn add(&mut self, row: &mut [f64]) -> f64 {
        let mut cosines = 1.0;
        for (floor, value) in self.floors.iter_mut().zip(&*row) {
            *floor = floor.max(DEPENDENT * value.abs());
        }
        for (index, upper) in self.triangle.chunks_exact_mut(self.width + 1).enumerate() {
            let (pivot, value) = (upper[index], row[index]);
            if value == 0.0 || (pivot == 0.0 && value.abs() <= self.floors[index]) {
                continue;
            }
            let squares = pivot * pivot + value * value;
            let length = if squares.is_normal() { squares.sqrt() } else { pivot.hypot(value) };
            let (cos, sin) = (pivot / length, value / length);
            cosines *= cos;
            for (kept, new) in upper[index..].iter_mut().zip(&mut row[index..]) {
                (*kept, *new) = (cos * *kept + sin * *new, cos * *new - sin * *kept);
            }
        }
        self.rows += 1;
        1.0 / (cosines * cosines) - 1.0
    }

    /// Turns an object `x` into `(R'R)^-1 x`, and gives `x' (R'R)^-1 x`. That is infinite if `x` is
    /// outside the span of the examples, which takes a column without a penalty.
    pub fn solve(&self, object: &mut [f64]) -> f64 {
        let mut novelty = 0.0;
        for index in 0..self.width {
            let upper = self.upper(index);
            if upper[0] == 0.0 {
                if object[index].abs() > self.floors[index] {
                    novelty = f64::INFINITY;
                }
                continue;
            }
            let solved = object[index] / upper[0];
            object[index] = solved;
            novelty += solved * solved;
            for (value, entry) in object[index + 1..].iter_mut().zip(&upper[1..]) {
                *value -= solved * entry;
            }
        }
        self.substitute_back(object);
        novelty
    }

    pub fn coefficients(&self) -> Vec<f64> {
        let mut values: Vec<_> = (0..self.width).map(|k| self.upper(k)[self.width - k]).collect();
        self.substitute_back(&mut values);
        values
    }

    fn substitute_back(&self, values: &mut [f64]) {
        for index in (0..self.width).rev() {
            let upper = self.upper(index);
            let known: f64 = values[index + 1..].iter().zip(&upper[1..]).map(|(a, b)| a * b).sum();
            values[index] = if upper[0] == 0.0 { 0.0 } else { (values[index] - known) / upper[0] };
        }
    }
}
