//! Lists of plain Python numbers as arrays, several times faster than NumPy converts them.

use bytemuck::Pod;
use numpy::Element;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyFloat, PyInt, PyList};
use seuil_core::Buffer;

use crate::arrays::{Object, into_array};
use crate::error::to_python;

#[pyfunction]
pub fn from_list<'py>(items: &Bound<'py, PyList>) -> PyResult<Option<Object<'py>>> {
    let Ok(first) = items.get_item(0) else {
        return Ok(None);
    };
    if first.is_exact_instance_of::<PyBool>() {
        let bytes = collect_items(items, |item| {
            Some(u8::from(item.cast_exact::<PyBool>().ok()?.is_true()))
        })?;
        bytes.map(|b| b.call_method1("view", ("?",))).transpose()
    } else if first.is_exact_instance_of::<PyInt>() {
        collect_items::<i64>(items, |item| {
            item.cast_exact::<PyInt>().ok()?.extract().ok()
        })
    } else if first.is_exact_instance_of::<PyFloat>() {
        collect_items(items, |item| {
            Some(item.cast_exact::<PyFloat>().ok()?.value())
        })
    } else {
        Ok(None)
    }
}

/// The array of what `read` gives for each item, unless it returns `None` for one.
fn collect_items<'py, T: Element + Pod>(
    items: &Bound<'py, PyList>,
    read: impl Fn(&Object) -> Option<T>,
) -> PyResult<Option<Object<'py>>> {
    let mut values = Buffer::<T>::zeroed(items.len()).map_err(to_python)?;
    for (row, output) in values.iter_mut().enumerate() {
        match read(&items.get_item(row)?) {
            Some(value) => *output = value,
            None => return Ok(None),
        }
    }
    into_array(items.py(), values).map(Some)
}
