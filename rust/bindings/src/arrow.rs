//! Columns from anything that implements the Arrow PyCapsule interface.

use std::fmt::Display;
use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema, from_ffi_and_data_type};
use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_array::{Array, ArrayRef, make_array};
use arrow_schema::{DataType, Field, TimeUnit};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyList};
use seuil_core::{Buffer, Chunk, Column, Element, Factors};

use crate::arrays::{Object, into_read_only_array};
use crate::column::PyColumn;
use crate::error::to_python;
use crate::runtime::run_kernel;

/// An Arrow column as numbers, with what they stand for if they are not the values themselves.
#[pyclass(frozen, get_all, module = "seuil._core.columns")]
#[derive(Default)]
pub struct ArrowColumn {
    null_count: usize,
    first_null: usize,
    /// `None` if there are nulls, or for a type that is left to the column's own library.
    numbers: Option<Py<PyAny>>,
    /// For text: the distinct strings, in order of appearance, which the numbers index.
    strings: Option<Py<PyList>>,
    /// For a dictionary: its values, which the numbers index, and which need not be distinct.
    dictionary: Option<Py<ArrowColumn>>,
    /// For times with a zone: the zone.
    zone: Option<String>,
    /// For times with a zone: the unit in which the numbers count from 1970, by NumPy's name.
    unit: &'static str,
}

impl ArrowColumn {
    fn of(numbers: Object) -> Self {
        Self {
            numbers: Some(numbers.unbind()),
            ..Self::default()
        }
    }
}

#[pyfunction]
pub fn from_arrow(source: Object) -> PyResult<ArrowColumn> {
    let Some(Imported {
        kind,
        chunks,
        is_bool8,
    }) = import(&source)?
    else {
        return Ok(ArrowColumn::default());
    };
    let (mut first, mut null_count, mut start) = (None, 0, 0);
    for chunk in &chunks {
        if let Some(nulls) = chunk.logical_nulls().filter(|nulls| nulls.null_count() > 0) {
            first = first.or_else(|| Some(start + nulls.iter().position(|valid| !valid)?));
            null_count += nulls.null_count();
        }
        start += chunk.len();
    }
    let Some(first_null) = first else {
        return convert(source.py(), &kind, &chunks, is_bool8);
    };
    Ok(ArrowColumn {
        null_count,
        first_null,
        ..ArrowColumn::default()
    })
}

fn make_read_error(cause: impl Display) -> PyErr {
    PyValueError::new_err(format!("{cause}"))
}

/// Turns the status of a call on a stream into an error in the producer's own words.
fn check(stream: &mut FFI_ArrowArrayStream, status: i32) -> PyResult<()> {
    if status == 0 {
        return Ok(());
    }
    // SAFETY: the stream's own callback, after a failure. It gives null, or a string that stays
    // valid until the stream's next call; the string is copied before then.
    let message = unsafe {
        let text = FFI_ArrowArrayStream::get_last_error(stream).map(|get| get(stream));
        let text = text.filter(|text| !text.is_null());
        text.map(|text| {
            std::ffi::CStr::from_ptr(text)
                .to_string_lossy()
                .into_owned()
        })
    };
    let otherwise = || std::io::Error::from_raw_os_error(status).to_string();
    Err(make_read_error(message.unwrap_or_else(otherwise)))
}

/// A column's type and chunks.
struct Imported {
    kind: DataType,
    chunks: Vec<ArrayRef>,
    /// Whether its bytes are booleans.
    is_bool8: bool,
}

fn is_bool8(field: &Field) -> bool {
    field.extension_type_name() == Some("arrow.bool8")
}

fn import_array(array: FFI_ArrowArray, kind: &DataType) -> PyResult<ArrayRef> {
    // SAFETY: the producer gave this array with the schema that `kind` was read from.
    let data = unsafe { from_ffi_and_data_type(array, kind.clone()) };
    data.map(make_array).map_err(make_read_error)
}

/// `None` for a type that Arrow's Rust library does not know, or a stream of several columns.
fn import(source: &Object) -> PyResult<Option<Imported>> {
    if !source.hasattr("__arrow_c_stream__")? {
        let capsules = source.call_method0("__arrow_c_array__")?;
        let (schema, array): (Bound<PyCapsule>, Bound<PyCapsule>) = capsules.extract()?;
        let schema = schema.pointer_checked(Some(c"arrow_schema"))?;
        let array = array.pointer_checked(Some(c"arrow_array"))?;
        // SAFETY: capsules of these names hold these structs; `from_raw` marks the array as moved.
        let (field, array) = unsafe {
            let array = FFI_ArrowArray::from_raw(array.as_ptr().cast());
            (
                Field::try_from(schema.cast::<FFI_ArrowSchema>().as_ref()),
                array,
            )
        };
        let Ok(field) = field else { return Ok(None) };
        return Ok(Some(Imported {
            kind: field.data_type().clone(),
            chunks: vec![import_array(array, field.data_type())?],
            is_bool8: is_bool8(&field),
        }));
    }
    let capsule = source.call_method0("__arrow_c_stream__")?;
    let pointer = capsule
        .cast::<PyCapsule>()?
        .pointer_checked(Some(c"arrow_array_stream"))?;
    // SAFETY: a capsule of this name holds a stream; `from_raw` marks it as moved.
    let stream = unsafe { FFI_ArrowArrayStream::from_raw(pointer.as_ptr().cast()) };
    // The producer may wait for other threads that run Python, also when it is released.
    source.py().detach(move || import_stream(stream))
}

fn import_stream(mut stream: FFI_ArrowArrayStream) -> PyResult<Option<Imported>> {
    let callbacks = stream.get_schema().zip(stream.get_next());
    let (get_schema, get_next) = callbacks
        .filter(|_| stream.release().is_some())
        .ok_or_else(|| make_read_error("the stream has been read already"))?;
    let mut schema = FFI_ArrowSchema::empty();
    // SAFETY: the stream's own callback, given the stream and an empty schema to fill.
    let status = unsafe { get_schema(&mut stream, &mut schema) };
    check(&mut stream, status)?;
    let Ok(root) = Field::try_from(&schema) else {
        return Ok(None);
    };
    // Record batches of one column stand for that column.
    let field = match root.data_type() {
        DataType::Struct(fields) if fields.len() == 1 => &fields[0],
        DataType::Struct(_) => return Ok(None),
        _ => &root,
    };
    let mut chunks = Vec::new();
    loop {
        let mut array = FFI_ArrowArray::empty();
        // SAFETY: as for the schema.
        let status = unsafe { get_next(&mut stream, &mut array) };
        check(&mut stream, status)?;
        if array.is_released() {
            let (kind, is_bool8) = (field.data_type().clone(), is_bool8(field));
            return Ok(Some(Imported {
                kind,
                chunks,
                is_bool8,
            }));
        }
        let chunk = import_array(array, root.data_type())?;
        chunks.push(match chunk.as_struct_opt() {
            Some(batch) if batch.null_count() > 0 => {
                return Err(make_read_error("a whole row is null"));
            }
            Some(batch) => batch.column(0).clone(),
            None => chunk,
        });
    }
}

fn convert(
    py: Python,
    kind: &DataType,
    chunks: &[ArrayRef],
    is_bool8: bool,
) -> PyResult<ArrowColumn> {
    let element = match kind {
        DataType::Boolean => Element::Bit,
        DataType::Int8 if is_bool8 => Element::Bool,
        DataType::Int8 => Element::I8,
        DataType::Int16 => Element::I16,
        DataType::Int32 => Element::I32,
        DataType::Int64 | DataType::Timestamp(_, Some(_)) => Element::I64,
        DataType::UInt8 => Element::U8,
        DataType::UInt16 => Element::U16,
        DataType::UInt32 => Element::U32,
        DataType::UInt64 => Element::U64,
        DataType::Float16 => Element::F16,
        DataType::Float32 => Element::F32,
        DataType::Float64 => Element::F64,
        DataType::Utf8 => return convert_text(py, chunks, |chunk| chunk.as_string::<i32>()),
        DataType::LargeUtf8 => return convert_text(py, chunks, |chunk| chunk.as_string::<i64>()),
        DataType::Utf8View => return convert_text(py, chunks, |chunk| chunk.as_string_view()),
        DataType::Dictionary(keys, values) => return convert_dictionary(py, keys, values, chunks),
        _ => return Ok(ArrowColumn::default()),
    };
    let data: Vec<_> = chunks.iter().map(|chunk| chunk.to_data()).collect();
    let borrowed = data.iter().map(|data| {
        let (start, offset) = (data.buffers()[0].as_ptr(), data.offset());
        // SAFETY: Arrow puts `len` items after `offset` in the first buffer; `data` becomes the
        // column's owner.
        unsafe {
            match kind.primitive_width() {
                Some(width) => Chunk::new(start.add(offset * width), data.len(), width as isize),
                None => Chunk::new(start, data.len(), offset as isize),
            }
        }
    });
    // SAFETY: `data` holds the buffers.
    let column = unsafe { PyColumn::new(Column::new(element, borrowed), data) };
    let mut result = ArrowColumn::of(Bound::new(py, column)?.into_any());
    if let DataType::Timestamp(unit, Some(zone)) = kind {
        result.zone = Some(zone.to_string());
        result.unit = match unit {
            TimeUnit::Second => "s",
            TimeUnit::Millisecond => "ms",
            TimeUnit::Microsecond => "us",
            TimeUnit::Nanosecond => "ns",
        };
    }
    Ok(result)
}

/// Each chunk has a dictionary, usually the same one. Those that differ are put end to end.
fn convert_dictionary(
    py: Python,
    key_kind: &DataType,
    value_kind: &DataType,
    chunks: &[ArrayRef],
) -> PyResult<ArrowColumn> {
    let chunks = chunks.iter().filter(|chunk| !chunk.is_empty());
    let chunks: Vec<_> = chunks.map(|chunk| chunk.as_any_dictionary()).collect();
    let mut dictionaries: Vec<ArrayRef> = Vec::new();
    // Where each chunk's dictionary starts among them all.
    let mut starts = Vec::new();
    let mut start = 0;
    for chunk in &chunks {
        let values = chunk.values().to_data();
        let last = dictionaries.last().map(|last| last.to_data());
        if !last
            .as_ref()
            .is_some_and(|l| l.ptr_eq(&values) || *l == values)
        {
            start += last.map_or(0, |last| last.len());
            dictionaries.push(chunk.values().clone());
        }
        starts.push(start);
    }
    let values = convert(py, value_kind, &dictionaries, false)?;
    if values.numbers.is_none() {
        return Ok(values);
    }
    let mut result = if dictionaries.len() <= 1 {
        let keys = chunks.iter().map(|c| make_array(c.keys().to_data()));
        convert(py, key_kind, &keys.collect::<Vec<_>>(), false)?
    } else {
        let len = chunks.iter().map(|chunk| chunk.len()).sum();
        let mut positions = Buffer::<usize>::zeroed(len).map_err(to_python)?;
        let keys = chunks.iter().zip(starts).flat_map(|(chunk, start)| {
            let keys = chunk.normalized_keys().into_iter();
            keys.map(move |key| start + key)
        });
        for (position, key) in positions.iter_mut().zip(keys) {
            *position = key;
        }
        ArrowColumn::of(into_read_only_array(py, positions)?)
    };
    result.dictionary = Some(Py::new(py, values)?);
    Ok(result)
}

fn convert_text<'a, A: arrow_array::ArrayAccessor<Item = &'a str> + Copy + Sync>(
    py: Python,
    chunks: &'a [ArrayRef],
    typed: impl Fn(&'a ArrayRef) -> A,
) -> PyResult<ArrowColumn> {
    let mut len = 0;
    let with_rows = |chunk: &'a ArrayRef| {
        len += chunk.len();
        (len - chunk.len()..len, typed(chunk))
    };
    let chunks: Vec<_> = chunks.iter().map(with_rows).collect();
    let items = |rows: Range<usize>| {
        let later =
            &chunks[chunks.partition_point(|(chunk_rows, _)| chunk_rows.end <= rows.start)..];
        later.iter().flat_map(move |(chunk_rows, chunk)| {
            (rows.start.saturating_sub(chunk_rows.start)..chunk_rows.len())
                .map(|row| chunk.value(row))
        })
    };
    let factors = run_kernel(py, len, |tuning| Factors::from_parts(len, items, tuning))?;
    let first_rows = factors.first_rows.iter();
    let strings: Vec<_> = first_rows
        .filter_map(|&row| items(row..row + 1).next())
        .collect();
    let mut result = ArrowColumn::of(into_read_only_array(py, factors.codes)?);
    result.strings = Some(PyList::new(py, strings)?.unbind());
    Ok(result)
}
