//! Every way a call can fail, with the facts needed to explain it.

/// The input columns that are checked row by row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    /// Must be one of two values.
    Label,
    /// Must be finite and, if an integer, exact as a float.
    Score,
    /// Must be finite and not negative.
    Weight,
}

/// An invalid input or an exhausted resource.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Error {
    /// Some rows of a column hold values that it may not.
    BadRows {
        /// The column at fault.
        field: Field,
        /// The first invalid row, from 0.
        first: usize,
        /// How many rows are invalid.
        count: usize,
    },
    /// Columns that go together differ in length.
    LengthMismatch,
    /// The counts or weights add up to more than their type holds.
    Overflow,
    /// A class has `2^53` rows or more, where counts must be exact as `f64`.
    InexactCount,
    /// The kernel indexes its rows with 32 bits, and there are more.
    TooManyRows,
    /// Two passes over the input saw different values.
    InputChanged,
    /// An allocation failed.
    OutOfMemory,
}

/// The result of anything that reads input or allocates.
pub type Result<T> = std::result::Result<T, Error>;

impl From<std::collections::TryReserveError> for Error {
    fn from(_: std::collections::TryReserveError) -> Self {
        Self::OutOfMemory
    }
}
