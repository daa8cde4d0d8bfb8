"""Turning containers into columns."""

from collections.abc import Sequence
from typing import Any, final

import numpy as np
from numpy.typing import NDArray

type _Numbers = NDArray[Any] | Column

__all__ = [
    "ArrowColumn",
    "Column",
    "Factors",
    "FirstSeen",
    "bfloat16",
    "compute_offsets",
    "factorize",
    "factorize_bytes",
    "factorize_jointly",
    "factorize_objects",
    "find_first_two",
    "from_arrow",
    "from_list",
    "hash_rows",
    "hash_texts",
    "identities",
    "mix_hash",
    "normalize_identifier",
    "remap_codes",
]

@final
class Column:
    """Numbers in a layout that one NumPy array cannot describe."""

    def __len__(self) -> int: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...

@final
class ArrowColumn:
    """An Arrow column as numbers, with what they stand for if they are not the values."""

    @property
    def null_count(self) -> int: ...
    @property
    def first_null(self) -> int: ...
    @property
    def numbers(self) -> _Numbers | None:
        """None if there are nulls, or for a type that is left to the column's own library."""
    @property
    def strings(self) -> list[str] | None:
        """For text: the distinct strings, in order of appearance, which the numbers index."""
    @property
    def dictionary(self) -> ArrowColumn | None:
        """For a dictionary: its values, which the numbers index, and which may repeat."""
    @property
    def zone(self) -> str | None:
        """For times with a zone, which the numbers count in `unit` from 1970."""
    @property
    def unit(self) -> str: ...

@final
class Factors:
    """Distinct values numbered from 0, in order of appearance."""

    @property
    def codes(self) -> NDArray[np.uint32]: ...
    @property
    def first_rows(self) -> NDArray[np.uintp]: ...

@final
class FirstSeen:
    """A value where it first appears, in the forms that integer and float columns compare with."""

    @property
    def row(self) -> int: ...
    @property
    def integer(self) -> int: ...
    @property
    def real(self) -> float: ...

def normalize_identifier(text: str) -> str:
    """One spelling for text that may have been a number: "007" and "7.0" give "7"."""

def hash_texts(texts: list[str]) -> NDArray[np.uint64]:
    """The same hash for all spellings of an identifier. That of "7" is `mix_hash` of 7."""

def hash_rows(positive: NDArray[np.bool_], scores: NDArray[Any]) -> NDArray[np.uint64]:
    """The hash of each label with its float32 or float64 score."""

def mix_hash(values: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """A bijection in which each input bit affects all 64 output bits."""

def bfloat16(bits: NDArray[np.int16]) -> Column: ...
def from_arrow(source: object) -> ArrowColumn: ...
def from_list(items: list[Any]) -> NDArray[Any] | None:
    """An array, if the items are all bools, all floats, or all ints that 64 bits hold."""

def identities(column: _Numbers, rows: NDArray[np.uintp]) -> NDArray[np.int64]:
    """Integers as they are, floats as the bits of a float64."""

def find_first_two(column: _Numbers, mask: _Numbers | None) -> list[FirstSeen]: ...
def compute_offsets(
    column: NDArray[Any], max_span: int
) -> tuple[NDArray[np.uint32], int, int] | None:
    """Each integer less the least one, that least one, and the number of integers from it to the
    greatest; or None if that number exceeds `max_span`."""

def factorize(column: _Numbers) -> Factors: ...
def factorize_bytes(bytes: NDArray[np.uint8], width: int) -> Factors: ...
def factorize_jointly(columns: Sequence[_Numbers]) -> Factors: ...
def factorize_objects(objects: NDArray[np.object_]) -> Factors: ...
def remap_codes(
    parts: Sequence[tuple[NDArray[np.uint32], int]], mapping: NDArray[np.uint32]
) -> NDArray[np.uint32]:
    """Concatenates `mapping[first + codes]` for each `(codes, first)` of `parts`."""
