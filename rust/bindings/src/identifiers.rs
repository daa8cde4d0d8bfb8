//! Hashing identifiers and rows.

use numpy::Element;
use pyo3::prelude::*;
use pyo3::types::{PyList, PyString};
use seuil_core::Buffer;
use seuil_core::identifier as core;

use crate::arrays::{Object, borrow_slice, has_dtype, into_array};
use crate::error::to_python;
use crate::runtime::run_kernel;

#[pyfunction]
pub fn normalize_identifier(text: &str) -> &str {
    core::normalize_identifier(text)
}

#[pyfunction]
pub fn hash_texts<'py>(texts: &Bound<'py, PyList>) -> PyResult<Object<'py>> {
    let mut hashes = Buffer::<u64>::zeroed(texts.len()).map_err(to_python)?;
    for (hash, text) in hashes.iter_mut().zip(texts) {
        *hash = core::hash_identifier(text.cast::<PyString>()?.to_str()?);
    }
    into_array(texts.py(), hashes)
}

#[pyfunction]
pub fn mix_hash(values: Object) -> PyResult<Object> {
    let (py, values) = (values.py(), borrow_slice::<u64>(&values)?);
    let hashes = values.iter().map(|&value| core::mix_hash(value));
    into_array(
        py,
        run_kernel(py, values.len(), |_| Buffer::collect(hashes))?,
    )
}

#[pyfunction]
pub fn hash_rows<'py>(positive: Object<'py>, scores: Object) -> PyResult<Object<'py>> {
    fn hash<S>(positive: &Object, scores: &Object) -> PyResult<Buffer<u64>>
    where
        S: Element + Copy + Into<f64>,
    {
        let (labels, scores) = (borrow_slice::<bool>(positive)?, borrow_slice::<S>(scores)?);
        let hashes =
            (labels.iter().zip(scores)).map(|(&l, &score)| core::hash_row(l, score.into()));
        run_kernel(positive.py(), labels.len(), |_| Buffer::collect(hashes))
    }
    let hash = if has_dtype::<f32>(&scores) {
        hash::<f32>
    } else {
        hash::<f64>
    };
    into_array(positive.py(), hash(&positive, &scores)?)
}
