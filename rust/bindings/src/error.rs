//! The one place where a core error becomes a Python exception.

use pyo3::exceptions::{PyMemoryError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use seuil_core::{Error, Field};

pyo3::create_exception!(
    seuil._core,
    BadRows,
    PyValueError,
    "Holds the field, the first bad row and their number, for `_inputs` to put into words."
);

pub fn to_python(error: Error) -> PyErr {
    match error {
        Error::BadRows {
            field,
            first,
            count,
        } => {
            let field = match field {
                Field::Label => "label",
                Field::Score => "score",
                Field::Weight => "weight",
            };
            BadRows::new_err((field, first, count))
        }
        Error::LengthMismatch => PyValueError::new_err("the arrays must have the same length"),
        Error::Overflow => PyValueError::new_err(
            "the counts add up to more than 64 bits hold. If they come from sample_weight, \
             divide the weights by a constant.",
        ),
        Error::InexactCount => PyValueError::new_err(
            "a class has 2**53 rows or more. Call from_counts on parts, and merge.",
        ),
        Error::TooManyRows => PyValueError::new_err(
            "this job takes fewer than 2**32 rows, and 2**30 groups or thresholds. Split the \
             input, and combine the sweeps with seuil.merge.",
        ),
        Error::InputChanged => PyRuntimeError::new_err(
            "the input changed while it was being read. Do not write to it from another thread \
             during the call, or pass a copy.",
        ),
        Error::OutOfMemory => PyMemoryError::new_err(
            "not enough memory for this input. seuil.confusion_at and \
             seuil.Accumulator(thresholds=...) need almost none.",
        ),
    }
}
