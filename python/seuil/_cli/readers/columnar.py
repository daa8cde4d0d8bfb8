"""The binary formats: Parquet, Arrow IPC and NumPy archives."""

from collections.abc import Iterator, Mapping
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seuil._cli.readers.source import Arrow, Batch, Source

_BATCH_ROWS = 1 << 22


def read_parquet(source: Source) -> Iterator[Batch]:
    from pyarrow.parquet import ParquetFile

    file = ParquetFile(pa.OSFile(source.path), page_checksum_verification=True)
    paths = _find_paths(source, file.schema_arrow)
    for batch in file.iter_batches(_BATCH_ROWS, columns=list({path[0] for path in paths.values()})):
        yield _select_columns(batch, paths)


def read_arrow_ipc(source: Source) -> Iterator[Batch]:
    """The file format, also called Feather, or the stream format."""
    with pa.OSFile(source.path) as file:
        if file.read_at(6, 0) == b"ARROW1":
            reader = pa.ipc.open_file(file)
            batches = map(reader.get_batch, range(reader.num_record_batches))
        else:
            file.seek(0)
            reader = batches = pa.ipc.open_stream(file)
        paths = _find_paths(source, reader.schema)
        for batch in batches:
            batch.validate(full=True)
            yield _select_columns(batch, paths)


def read_npz(source: Source) -> Iterator[Batch]:
    with open(source.path, "rb") as file, np.load(file, allow_pickle=False) as archive:
        arrays = {
            name: archive[archive.files[index]]
            for name, index in source.require_indices(archive.files).items()
        }
    shapes = {name: array.shape for name, array in arrays.items()}
    if any(array.size not in shape for array in arrays.values() for shape in shapes.values()):
        raise source.make_error(f"the shapes are {shapes}. Save arrays of one value a row.")
    # Arrow takes only native byte order.
    yield Batch(
        {n: pa.array(a.ravel().astype(a.dtype.newbyteorder("="))) for n, a in arrays.items()}
    )


def _find_paths(source: Source, schema: Arrow) -> dict[str, tuple[str, ...]]:
    """Each requested column's name in the file, followed by those of any fields inside it."""
    paths = list(_iter_paths(schema))
    return {
        name: paths[index]
        for name, index in source.require_indices([*map(".".join, paths)]).items()
    }


def _iter_paths(fields: Arrow) -> Iterator[tuple[str, ...]]:
    for field in fields:
        yield (field.name,)
        yield from ((field.name, *path) for path in _iter_paths(getattr(field.type, "fields", ())))


def _select_columns(batch: Arrow, paths: Mapping[str, tuple[str, ...]]) -> Batch:
    return Batch(
        {name: reduce(_get_field, inner, batch[key]) for name, (key, *inner) in paths.items()}
    )


def _get_field(column: Arrow, name: str) -> Arrow:
    return pc.struct_field(column, column.type.get_field_index(name))
