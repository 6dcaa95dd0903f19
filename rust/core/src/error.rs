//! Everything that can go wrong, in words meant for the user.

/// An error raised by the caller's own code, carried back to the caller untouched.
pub type Foreign = Box<dyn std::error::Error + Send + Sync>;

impl Error {
    /// A stop then says that so many steps were kept. Other errors stay as they are.
    pub(crate) fn having_done(self, done: usize) -> Self {
        match self {
            Self::Stopped { cause, .. } => Self::Stopped { done, cause },
            other => other,
        }
    }
}

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Invalid(String),
    /// One bad value in a table. The caller knows the names of the rows and columns.
    #[error("row {row}: {problem}")]
    Cell { row: usize, column: Option<usize>, problem: String },
    #[error("the saved model is damaged: {0}")]
    Damaged(String),
    /// The first `done` steps took effect, and the model is usable.
    #[error("stopped after {done} steps")]
    Stopped { done: usize, cause: Foreign },
    #[error("{0}")]
    Callback(Foreign),
}

/// Returns `Error::Invalid` with a formatted message unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        if $condition {
        } else {
            return Err($crate::Error::Invalid(format!($($message)+)));
        }
    };
}
pub(crate) use ensure;

/// Checks one invariant of a decoded model.
pub(crate) fn intact(holds: bool, part: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::Damaged(format!("invalid {part}"))) }
}
