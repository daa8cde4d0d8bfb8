//! NumPy arrays to slices, and core buffers to NumPy arrays, with no copy either way.

use std::any::Any;

use bytemuck::Pod;
use numpy::ndarray::ArrayView1;
use numpy::{Element, PyArray1, PyArrayMethods, PyUntypedArrayMethods};
use pyo3::prelude::*;
use seuil_core::{Buffer, Count, CountColumns};

use crate::error::to_python;

pub type Object<'py> = Bound<'py, PyAny>;

/// Keeps the memory of an array alive.
#[pyclass(frozen, module = "seuil._core")]
struct BufferOwner(#[allow(dead_code)] Box<dyn Any + Send + Sync>);

/// A writeable array that owns the buffer.
pub fn into_array<T: Element + Pod>(py: Python, mut buffer: Buffer<T>) -> PyResult<Object> {
    let (data, len) = (buffer.as_mut_ptr(), buffer.len());
    let owner = Bound::new(py, BufferOwner(Box::new(buffer)))?.into_any();
    // SAFETY: moving a buffer does not move its items, and `owner`, which becomes the array's
    // base, never touches them before it is dropped.
    let array =
        unsafe { PyArray1::borrow_from_array(&ArrayView1::from_shape_ptr(len, data), owner) };
    Ok(array.into_any())
}

/// An array that owns the buffer, and that NumPy will refuse to make writeable.
pub fn into_read_only_array<T: Element + Pod>(py: Python, buffer: Buffer<T>) -> PyResult<Object> {
    make_read_only::<T>(into_array(py, buffer)?)
}

/// A read-only array of items that belong to `owner`.
///
/// # Safety
/// The items must stay where they are, unchanged, for as long as `owner` lives.
pub unsafe fn borrow_read_only<'py, T: Element>(
    py: Python<'py>,
    items: &[T],
    owner: impl Any + Send + Sync,
) -> PyResult<Object<'py>> {
    let owner = Bound::new(py, BufferOwner(Box::new(owner)))?.into_any();
    // SAFETY: `owner` becomes the array's base, and the caller guarantees the rest.
    let array = unsafe { PyArray1::borrow_from_array(&ArrayView1::from(items), owner) };
    make_read_only::<T>(array.into_any())
}

/// Makes a new array read-only.
fn make_read_only<T: Element>(array: Object) -> PyResult<Object> {
    let raw = array.cast::<PyArray1<T>>()?.as_array_ptr();
    // SAFETY: the array was just made, and nothing else refers to it.
    unsafe { (*raw).fields.flags &= !numpy::npyffi::NPY_ARRAY_WRITEABLE };
    Ok(array)
}

/// Whether this is a one-dimensional array of `T`.
pub fn has_dtype<T: Element>(array: &Object) -> bool {
    array.is_instance_of::<PyArray1<T>>()
}

/// The items of a contiguous array that belongs to the package, never to the user.
pub fn borrow_slice<'a, T: Element>(array: &'a Object) -> PyResult<&'a [T]> {
    // SAFETY: the package does not write to its arrays while a call is reading them.
    Ok(unsafe { array.cast::<PyArray1<T>>()?.as_slice() }?)
}

/// Two arrays of the package as the counts at some cuts.
pub fn borrow_counts<'a, C: Count + Element>(
    tp: &'a Object,
    fp: &'a Object,
) -> PyResult<CountColumns<'a, C>> {
    CountColumns::new(borrow_slice(tp)?, borrow_slice(fp)?).map_err(to_python)
}

/// Evaluates `$body` with `$C` the type of the counts in `$tp`.
macro_rules! with_count_type {
    ($tp:expr, $C:ident, $body:expr) => {
        seuil_core::either!($C = if $crate::arrays::has_dtype::<i64>(&$tp) => i64, f64; $body)
    };
}
pub(crate) use with_count_type;
