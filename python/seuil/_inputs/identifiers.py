"""Normalizing and hashing identifiers, so that different spellings of one cluster, row id or
site are equal."""

import unicodedata
from collections.abc import Callable
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from seuil import _core
from seuil._core.columns import mix_hash
from seuil._inputs.factorization import Factorization, factorize, read_factorization
from seuil._typing import Array

type HashArray = NDArray[np.uint64]


def normalize_identifier(key: object) -> str:
    """Returns one spelling for a key, whether it was saved as a number or as text: 7, 7.0, "007"
    or "7.0"."""
    return _core.columns.normalize_identifier(_to_text(key))


def normalize_whitespace(text: str) -> str:
    """Collapses whitespace, and composes accents (NFC)."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def casefold_text(text: str) -> str:
    """Also folds case and compatibility characters (NFKC), and drops a byte order mark."""
    return normalize_whitespace(unicodedata.normalize("NFKC", text).lstrip("\ufeff").casefold())


def merge_spellings(keys: Factorization, normalize: Callable[[str], str]) -> Factorization:
    """Merges the texts that `normalize` maps to one value, under the first spelling."""
    if keys.values.dtype.kind not in "OUT":
        return keys
    normalized = [normalize(key) if isinstance(key, str) else key for key in keys.values.tolist()]
    codes = {key: code for code, key in enumerate(dict.fromkeys(normalized))}
    if len(codes) == len(normalized):
        return keys
    return _merge_codes(keys, np.array([codes[key] for key in normalized], np.uint32))


def read_clusters(value: object, name: str, row_count: int) -> Factorization:
    """Reads a column of clusters. Spellings with equal hashes are one cluster."""
    clusters = read_factorization(value, name, row_count)
    if clusters.values.dtype.kind not in "OSUT":
        return clusters
    return _merge_codes(clusters, factorize(hash_identifiers(clusters.values), name).codes)


def _merge_codes(keys: Factorization, codes: NDArray[np.uint32]) -> Factorization:
    """Gives each unique value the new code in `codes`. The first value with a code represents
    it."""
    if not len(codes) or codes[-1] == len(codes) - 1:
        return keys
    return Factorization(codes[keys.codes], keys.values[np.unique(codes, return_index=True)[1]])


def hash_identifiers(keys: Array) -> HashArray:
    """64 bits for each key, which are the same for all of its spellings."""
    if keys.dtype.kind in "iu":
        return mix_hash(keys.astype(np.uint64))
    return _core.columns.hash_texts(
        [k if type(k) is str and k.isascii() else _to_text(k) for k in keys.tolist()]
    )


def combine_hashes(columns: list[HashArray]) -> HashArray:
    """64 bits for each row of several columns."""
    return reduce(lambda joint, column: mix_hash(joint) + column, columns)


def _to_text(key: object) -> str:
    """Returns valid NFC text. If that is a number, its digits are ASCII."""
    if isinstance(key, float) and key.is_integer():
        return str(int(key))
    text = key.decode(errors="replace") if isinstance(key, bytes) else str(key)
    if text.strip().removeprefix("-").removesuffix(".0").isdecimal():
        return "".join(str(unicodedata.decimal(character, character)) for character in text)
    return unicodedata.normalize("NFC", text).encode(errors="backslashreplace").decode()
