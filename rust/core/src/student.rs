//! Student's t distribution.

use statrs::distribution::{Continuous, ContinuousCDF, StudentsT};

use crate::{Error, Result};

/// Both two-sided: the critical value at `level`, and the p-value of `statistic`.
pub fn t_test(statistic: f64, degrees: u32, level: f64) -> Result<(f64, f64)> {
    let student = StudentsT::new(0.0, 1.0, degrees.into())
        .ok()
        .filter(|_| 0.0 < level && level < 1.0 && !statistic.is_nan())
        .ok_or_else(|| Error::Invalid("there is no such t-test".into()))?;
    // With many degrees the inverse has only five digits. A Newton step doubles them.
    let rough = student.inverse_cdf(1.0 - level / 2.0);
    let critical = rough + (student.cdf(-rough) - level / 2.0) / student.pdf(rough);
    Ok((critical, 2.0 * student.cdf(-statistic.abs())))
}
