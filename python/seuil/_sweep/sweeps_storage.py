"""The arrays of a saved `Sweeps`, which `docs/groups.md` describes."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, pairwise

import numpy as np

from seuil._inputs.group_keys import factorize_keys
from seuil._sweep.group_merging import Pools, merge_blocks
from seuil._sweep.key_storage import decode_keys, encode_keys
from seuil._sweep.storage import SWEEPS_FORMAT, decode_tables, encode_tables, make_header
from seuil._sweep.sweep_block import SweepBlock
from seuil._sweep.sweeps_record import SweepsRecord
from seuil._typing import Array, IndexArray
from seuil._utils.npz import ArrayReader
from seuil._utils.versioned_json import require


def encode_sweeps(record: SweepsRecord) -> dict[str, Array]:
    blocks, order = _join_blocks(record)
    arrays = make_header(SWEEPS_FORMAT) | encode_keys(record.keys.values, record.key_name)
    arrays |= {"order": order.astype(np.int64), "block_count": np.array(len(blocks), np.int64)}
    for index, block in enumerate(blocks):
        block_arrays = encode_tables(block.tables, block.dtype, block.labels)
        arrays |= {f"{index}.{name}": values for name, values in block_arrays.items()}
    return arrays


def decode_sweeps(read: ArrayReader) -> SweepsRecord:
    """The inverse of `encode_sweeps`. Raises `ValueError` unless the result is valid."""

    def read_block(index: int) -> SweepBlock:
        return SweepBlock(*decode_tables(lambda name: read(f"{index}.{name}")))

    (keys, key_name), order = decode_keys(read), read("order")
    blocks = [*map(read_block, range(read("block_count").item()))]
    require(order.dtype.kind == "i" and order.shape == keys.shape, "the keys and sweeps differ")
    record = SweepsRecord.from_blocks(blocks, keys, order.astype(np.intp), key_name)
    require(((order >= 0) & (order < record.block_bounds[-1])).all(), "a key has no sweep")
    require(np.bincount(order).max(initial=1) == 1, "two keys have one sweep")
    require(len(factorize_keys(keys).values) == len(keys), "a key is repeated")
    return record


def _join_blocks(record: SweepsRecord) -> tuple[Sequence[SweepBlock], IndexArray]:
    """Returns one block for each schema, and each key's index among their tables."""
    if len(record.blocks) < 2:
        return record.blocks, record.order
    blocks_by_schema = defaultdict(list)
    for block, bounds in zip(record.blocks, pairwise(record.block_bounds), strict=True):
        blocks_by_schema[block.schema].append((block, range(*bounds)))
    blocks, old_indices = [], []
    for members in blocks_by_schema.values():
        inputs, ranges = zip(*members, strict=True)
        old_indices += [*chain(*ranges)]
        pools = Pools.from_sources(np.arange(sum(map(len, ranges))))
        blocks.append(merge_blocks(inputs, pools))
    return blocks, np.argsort(old_indices)[record.order]
