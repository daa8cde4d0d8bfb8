//! Numbering the distinct values of numbers, fixed-width text and Python objects.

use std::hash::{Hash, Hasher};

use numpy::{IntoPyArray, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::PyString;
use seuil_core::{Buffer, Column, Factors};

use crate::arrays::{Object, borrow_slice, into_read_only_array};
use crate::column::borrow_column;
use crate::error::to_python;
use crate::runtime::run_kernel;

/// The rows in which to look for repeated references to one object.
const SAMPLE_LEN: usize = 1024;

/// Distinct values numbered from 0, in order of appearance.
#[pyclass(frozen, get_all, name = "Factors", module = "seuil._core.columns")]
pub struct PyFactors {
    /// Each row's number.
    codes: Py<PyAny>,
    /// The first row with each number.
    first_rows: Py<PyAny>,
}

fn wrap_factors(py: Python, factors: Factors) -> PyResult<PyFactors> {
    Ok(PyFactors {
        codes: into_read_only_array(py, factors.codes)?.unbind(),
        first_rows: factors.first_rows.into_pyarray(py).into_any().unbind(),
    })
}

#[pyfunction]
pub fn factorize(column: Object) -> PyResult<PyFactors> {
    let (py, column) = (column.py(), borrow_column(&column)?);
    let factors = run_kernel(py, column.len(), |t| Factors::from_column(&column, t))?;
    wrap_factors(py, factors)
}

#[pyfunction]
pub fn factorize_jointly(py: Python, columns: Vec<Object>) -> PyResult<PyFactors> {
    let columns = columns
        .iter()
        .map(borrow_column)
        .collect::<PyResult<Vec<_>>>()?;
    let rows = columns.first().map_or(0, Column::len);
    wrap_factors(
        py,
        run_kernel(py, rows, |t| Factors::from_columns(&columns, t))?,
    )
}

#[pyfunction]
pub fn factorize_bytes(bytes: Object, width: std::num::NonZeroUsize) -> PyResult<PyFactors> {
    let (py, bytes, width) = (bytes.py(), borrow_slice::<u8>(&bytes)?, width.get());
    let len = bytes.len() / width;
    let items = |rows: std::ops::Range<usize>| bytes[rows.start * width..].chunks_exact(width);
    // An item's two ends cover it, and integers hash and compare faster than slices do.
    macro_rules! from_ends {
        ($integer:ty, $tuning:expr) => {{
            let read_ends = |item: &[u8]| {
                [item.first_chunk(), item.last_chunk()]
                    .map(|end| end.map_or(0, |&end| <$integer>::from_ne_bytes(end)))
                    .into()
            };
            Factors::from_parts::<($integer, $integer), _>(
                len,
                |rows| items(rows).map(read_ends),
                $tuning,
            )
        }};
    }
    let factors = run_kernel(py, len, |t| match width {
        4..8 => from_ends!(u32, t),
        8..=16 => from_ends!(u64, t),
        17..=32 => from_ends!(u128, t),
        _ => Factors::from_parts(len, items, t),
    })?;
    wrap_factors(py, factors)
}

#[pyfunction]
pub fn compute_offsets(
    column: Object<'_>,
    max_span: u32,
) -> PyResult<Option<(Object<'_>, i64, u32)>> {
    let (py, column) = (column.py(), borrow_column(&column)?);
    let offsets = run_kernel(py, column.len(), |t| {
        seuil_core::compute_offsets(&column, max_span, t)
    })?;
    let convert = |(offsets, low, span)| Ok((into_read_only_array(py, offsets)?, low, span));
    offsets.map(convert).transpose()
}

#[pyfunction]
pub fn remap_codes<'py>(
    parts: Vec<(Object, usize)>,
    mapping: Object<'py>,
) -> PyResult<Object<'py>> {
    let parts = parts
        .iter()
        .map(|(codes, first)| Ok((borrow_slice(codes)?, *first)));
    let (py, parts, mapping) = (
        mapping.py(),
        parts.collect::<PyResult<Vec<_>>>()?,
        borrow_slice(&mapping)?,
    );
    let len = parts.iter().map(|(codes, _)| codes.len()).sum();
    into_read_only_array(
        py,
        run_kernel(py, len, |t| seuil_core::remap_codes(&parts, mapping, t))?,
    )
}

/// An object that hashes and compares as it does in a `dict`.
struct DictKey<'py>(isize, Object<'py>);

impl Hash for DictKey<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.hash(state);
    }
}

impl PartialEq for DictKey<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.1.is(&other.1) || (self.0 == other.0 && self.1.eq(&other.1).unwrap_or(false))
    }
}

impl Eq for DictKey<'_> {}

#[pyfunction]
pub fn factorize_objects(objects: PyReadonlyArray1<Py<PyAny>>) -> PyResult<PyFactors> {
    let (py, objects) = (objects.py(), objects.as_array());
    let addresses = objects.iter().map(|object| object.as_ptr() as i64);
    let sample = Factors::from_values(objects.len().min(SAMPLE_LEN), addresses.clone());
    if sample.map_err(to_python)?.first_rows.len() * 4 > objects.len().min(SAMPLE_LEN) {
        return wrap_factors(py, factorize_by_equality(py, objects.iter())?);
    }
    // Few objects are repeated in many rows, so compare only one row of each.
    let addresses = Buffer::collect(addresses).map_err(to_python)?;
    let by_address = run_kernel(py, addresses.len(), |t| {
        Factors::from_column(&addresses[..].into(), t)
    })?;
    let distinct = by_address.first_rows.iter().map(|&row| &objects[row]);
    let by_value = factorize_by_equality(py, distinct)?;
    wrap_factors(py, by_address.merge_codes(&by_value))
}

fn factorize_by_equality<'a>(
    py: Python,
    objects: impl ExactSizeIterator<Item = &'a Py<PyAny>> + Clone,
) -> PyResult<Factors> {
    let len = objects.len();
    // Comparing the bytes of strings is several times as fast as calling their methods.
    let mut text_count = 0;
    let texts = objects.clone().map_while(|object| {
        let text = object
            .bind(py)
            .cast_exact::<PyString>()
            .ok()?
            .to_str()
            .ok()?;
        text_count += 1;
        Some(text.as_bytes())
    });
    let factors = Factors::from_values(len, texts).map_err(to_python)?;
    if text_count == len {
        return Ok(factors);
    }
    let mut unhashable = Ok(());
    let keys = objects.map_while(|object| {
        // A reference of its own, in case comparing runs code that changes the array.
        let object = object.bind(py).clone();
        let hash = object.hash().map_err(|error| unhashable = Err(error));
        Some(DictKey(hash.ok()?, object))
    });
    let factors = Factors::from_values(len, keys).map_err(to_python)?;
    unhashable?;
    Ok(factors)
}
