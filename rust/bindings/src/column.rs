//! Borrowing the user's columns without copying them.

use std::any::Any;

use numpy::{PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::exceptions::{PyIndexError, PyTypeError};
use pyo3::prelude::*;
use seuil_core::{Buffer, Chunk, Column, Element, Labels, Number};

use crate::arrays::{Object, borrow_slice, into_array};
use crate::runtime::run_kernel;

/// Numbers in a layout that one NumPy array cannot describe.
#[pyclass(frozen, name = "Column", module = "seuil._core.columns")]
pub struct PyColumn {
    /// Borrows from `_owner`, and is only ever borrowed for as long as `self` is.
    column: Column<'static>,
    _owner: Box<dyn Any + Send + Sync>,
}

impl PyColumn {
    /// # Safety
    /// The column's memory must stay readable for as long as `owner` lives.
    pub unsafe fn new(column: Column<'static>, owner: impl Any + Send + Sync) -> Self {
        Self {
            column,
            _owner: Box::new(owner),
        }
    }
}

#[pymethods]
impl PyColumn {
    fn __len__(&self) -> usize {
        self.column.len()
    }

    #[getter]
    fn dtype<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, numpy::PyArrayDescr>> {
        let requested = match self.column.element() {
            Element::Bit => Element::Bool,
            Element::BF16 => Element::F32,
            other => other,
        };
        let codes = DTYPES.iter().filter(|dtype| dtype.2 == requested);
        let code: String = codes
            .map(|&(k, size, _)| format!("{}{size}", k as char))
            .collect();
        numpy::PyArrayDescr::new(py, code)
    }
}

/// NumPy's kind and item size for each element type that it has.
const DTYPES: [(u8, usize, Element); 12] = [
    (b'b', 1, Element::Bool),
    (b'f', 8, Element::F64),
    (b'f', 4, Element::F32),
    (b'i', 8, Element::I64),
    (b'f', 2, Element::F16),
    (b'i', 1, Element::I8),
    (b'i', 2, Element::I16),
    (b'i', 4, Element::I32),
    (b'u', 1, Element::U8),
    (b'u', 2, Element::U16),
    (b'u', 4, Element::U32),
    (b'u', 8, Element::U64),
];

/// # Safety
/// The chunk must not outlive the array.
unsafe fn borrow_chunk<'a>(value: &Object) -> PyResult<(Element, Chunk<'a>)> {
    let array = value.cast::<PyUntypedArray>()?;
    let dtype = array.dtype();
    let code = (dtype.kind(), dtype.itemsize());
    let element = DTYPES.iter().find(|&&(kind, size, _)| (kind, size) == code);
    match (element, array.shape(), array.strides()) {
        (Some(result), &[len], &[step]) if dtype.is_native_byteorder() != Some(false) => {
            // SAFETY: these are the array's own pointer, length and stride.
            let chunk =
                unsafe { Chunk::new((*array.as_array_ptr()).fields.data.cast(), len, step) };
            Ok((result.2, chunk))
        }
        _ => Err(PyTypeError::new_err(
            "expected a 1-D array of native numbers",
        )),
    }
}

/// A NumPy array or a [`PyColumn`] as a column.
pub fn borrow_column<'a>(value: &'a Object) -> PyResult<Column<'a>> {
    if let Ok(column) = value.cast_exact::<PyColumn>() {
        return Ok(column.get().column.clone());
    }
    // SAFETY: the column borrows `value`, whose reference keeps the array from being freed.
    let (element, chunk) = unsafe { borrow_chunk(value) }?;
    Ok(Column::new(element, [chunk]))
}

#[pyfunction]
pub fn bfloat16(bits: Object) -> PyResult<PyColumn> {
    // SAFETY: the array becomes the column's owner.
    let (Element::I16, chunk) = (unsafe { borrow_chunk(&bits) })? else {
        return Err(PyTypeError::new_err("expected an int16 array"));
    };
    // SAFETY: as above, and both element types are two bytes wide.
    Ok(unsafe { PyColumn::new(Column::new(Element::BF16, [chunk]), bits.unbind()) })
}

#[pyfunction]
pub fn identities<'py>(column: Object<'py>, rows: Object<'py>) -> PyResult<Object<'py>> {
    let (py, column, rows) = (
        column.py(),
        borrow_column(&column)?,
        borrow_slice::<usize>(&rows)?,
    );
    if rows.iter().any(|&row| row >= column.len()) {
        return Err(PyIndexError::new_err("row out of range"));
    }
    let values = run_kernel(py, rows.len(), |tuning| {
        let mut values = Buffer::zeroed(rows.len())?;
        for (&row, value) in rows.iter().zip(values.chunks_mut(1)) {
            column.read_identities(tuning.cpu, row, value);
        }
        Ok(values)
    })?;
    into_array(py, values)
}

/// A value where it first appears, in the forms that integer and float columns compare with.
#[pyclass(frozen, get_all, module = "seuil._core.columns")]
pub struct FirstSeen {
    row: usize,
    integer: i64,
    real: f64,
}

#[pyfunction]
pub fn find_first_two(column: Object, mask: Option<Object>) -> PyResult<Vec<FirstSeen>> {
    let (py, column) = (column.py(), borrow_column(&column)?);
    let mask = mask.as_ref().map(borrow_column).transpose()?;
    if mask.as_ref().is_some_and(|mask| mask.len() != column.len()) {
        return Err(PyIndexError::new_err("the mask has another length"));
    }
    let result = run_kernel(py, column.len(), |tuning| {
        Ok(Labels::find_first_two(column, mask, tuning.cpu))
    })?;
    let named = |(row, value): (usize, Number)| FirstSeen {
        row,
        integer: value.integer,
        real: value.float,
    };
    Ok(result.into_iter().map(named).collect())
}
