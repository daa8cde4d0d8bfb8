"""One model's input columns, which the kernel reads in place and validates as it reads."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Concatenate, NamedTuple, NoReturn

import numpy as np

from seuil import _core
from seuil._inputs.alignment import check_aligned, check_length
from seuil._inputs.containers import (
    NumericColumn,
    count_dimensions,
    import_stream,
    is_native,
    read_array,
    to_array,
)
from seuil._inputs.dtypes import FLOAT64, get_score_dtype
from seuil._inputs.factorization import Factorization, read_factorization
from seuil._inputs.identifiers import read_clusters
from seuil._inputs.label_pair import BINARY_LABELS, LabelPair
from seuil._inputs.labels import LabelColumn
from seuil._inputs.masks import broadcast_to_scores, flatten_images, read_mask, remap_error_rows
from seuil._inputs.missing_values import filter_rows
from seuil._inputs.numeric_columns import make_score_error, make_weight_error, read_numeric_column
from seuil._inputs.samples import ValidatedSamples, index_clusters, make_cluster_index
from seuil._typing import Array, BoolArray, Dtype


class ColumnNames(NamedTuple):
    """The name of each column in an error message."""

    label: str = "y_true"
    score: str = "y_score"
    weight: str = "sample_weight"
    cluster: str = "cluster"


_DEFAULT_NAMES, _GROUPED_NAMES = ColumnNames(), ColumnNames(cluster="by")


class InputColumns:
    """One model's labels and scores, with any weights, keys and mask.

    The columns are borrowed, and their values are not yet validated: `run` calls the kernel, which
    checks each row as it reads it. `validate` returns owned copies.
    """

    kernel_rows: _core.Rows
    #: The dtype of the thresholds.
    dtype: Dtype
    #: The factorization of `clusters`, which may also hold group keys.
    keys: Factorization | None = None
    #: The shape of the scores, if they were images that have been flattened.
    shape: tuple[int, ...] | None = None
    _labels: LabelColumn | None = None
    _samples: ValidatedSamples | None = None
    _where: NumericColumn | None = None
    #: The `where` mask, if `kernel_rows` holds copies of only the rows that it includes.
    _subset: BoolArray | None = None

    def __init__(
        self,
        y_true: Any,
        y_score: Any,
        sample_weight: object = None,
        pos_label: object = None,
        names: ColumnNames = _DEFAULT_NAMES,
        *,
        clusters: Any = None,
        where: object = None,
        read_keys: Callable[[Any, str, int], Factorization] = read_clusters,
    ) -> None:
        self.names, self._read_keys = names, read_keys
        self._pos_label = pos_label
        self._arguments: tuple[Any, Any, Any, Any] = y_true, y_score, sample_weight, clusters
        has_no_options = sample_weight is pos_label is clusters is where is None
        if (
            has_no_options
            and is_native(y_true)
            and is_native(y_score)
            and len(y_true) == len(y_score)
        ):
            # Fast path for two native arrays, where the general path would dominate a small call.
            self.kernel_rows = _core.Rows(y_true, None, y_score)
            self.dtype = y_score.dtype if y_score.dtype.kind == "f" else FLOAT64
        elif where is None and all(map(_is_plain, self._arguments)):
            self._read_columns(y_true, y_score, sample_weight, clusters, None)
        else:
            self._prepare_columns(where)

    def _prepare_columns(self, where: object) -> None:
        """Flattens images or checks indexes, then reads the columns."""
        y_true, y_score, weights, clusters, where = map(
            import_stream, (*self._arguments, where), (*self.names, "where"), strict=True
        )
        self._arguments = y_true, y_score, weights, clusters
        arguments = dict(zip((*self.names, "where"), (*self._arguments, where), strict=True))
        if count_dimensions(y_score) > 2:
            self.shape = np.shape(y_score)
            y_true, y_score, weights, clusters, where = flatten_images(arguments)
            self._arguments = y_true, y_score, weights, clusters
        else:
            check_aligned(arguments)
        self._where = None if where is None else read_mask(where)
        try:
            self._read_columns(y_true, y_score, weights, clusters, self._where)
        except ValueError, TypeError:
            if self._where is None:
                raise
            # The invalid value may be in an excluded row.
            self.drop_excluded_rows()

    def _read_columns(
        self,
        y_true: Any,
        y_score: Any,
        sample_weight: object,
        clusters: Any,
        mask: NumericColumn | None,
    ) -> None:
        names = self.names
        scores = read_numeric_column(y_score, names.score, exact=True)
        weights = (
            None if sample_weight is None else read_numeric_column(sample_weight, names.weight)
        )
        if mask is not None:
            check_length("where", len(mask), names.score, len(scores))
        if self._pos_label is None and is_native(y_true):
            self._labels = None
            labels, classes = y_true, None
        else:
            is_label_column = isinstance(y_true, LabelColumn)
            self._labels = y_true if is_label_column else LabelColumn(y_true, names.label, mask)
            labels, classes = self._labels.numbers, self._labels.resolve_classes(self._pos_label)
        check_length(names.label, len(labels), names.score, len(scores))
        if weights is not None:
            check_length(names.weight, len(weights), names.score, len(scores))
        if clusters is not None:
            is_factorized = isinstance(clusters, Factorization)
            self.keys = (
                clusters if is_factorized else self._read_keys(clusters, names.cluster, len(scores))
            )
        self.kernel_rows = _core.Rows(labels, classes, scores, weights, mask)
        self.dtype = get_score_dtype(y_score, scores.dtype)

    def drop_excluded_rows(self) -> None:
        """Reads copies of the rows that `where` includes, for when the excluded rows are
        unreadable. There must be a mask."""
        assert self._where is not None
        mask = self._subset = to_array(self._where)
        pairs = zip(self._arguments, self.names, strict=True)
        y_true, y_score, weights, clusters = (filter_rows(v, mask, name) for v, name in pairs)
        with remap_error_rows(mask):
            self._read_columns(y_true, y_score, weights, clusters, None)

    def validate(self) -> ValidatedSamples:
        """Returns validated copies of the included rows. The result is cached."""
        if self._samples is None:
            decoded: Any = self.run(_core.Rows.decode)
            clusters = None
            if self.keys is not None and len(decoded.scores) < len(self.keys.codes):
                clusters = index_clusters(self.keys.codes[self._find_included()])
            elif self.keys is not None:
                clusters = make_cluster_index(self.keys.codes, len(self.keys.values))
            self._samples = ValidatedSamples(
                decoded.labels, decoded.scores, decoded.weights, self.dtype, clusters
            )
        return self._samples

    def validate_other_scores(self, y_score: Any, name: str) -> ValidatedSamples:
        """Returns the same rows with another model's scores, which errors call `name`."""
        y_true, first_scores, weights, clusters = self._arguments
        if self.shape is not None:
            _, y_score = flatten_images(
                {self.names.score: first_scores.reshape(self.shape), name: y_score}
            )
        check_aligned({self.names.score: first_scores, name: y_score, self.names.cluster: clusters})
        names = self.names._replace(score=name)
        other = InputColumns(y_true, y_score, weights, self._pos_label, names, where=self._where)
        return replace(self.validate(), scores=other.validate().scores, dtype=other.dtype)

    def read_row_values(self, value: Any, name: str) -> Array:
        """Reads the included rows of another numeric column, such as a cost for each row."""
        if self.shape is not None:
            value = broadcast_to_scores(read_array(value, name), self.shape, name).reshape(-1)
        check_aligned({**dict(zip(self.names, self._arguments, strict=True)), name: value})
        if self._where is None:
            values = to_array(read_numeric_column(value, name))
            check_length(name, len(values), self.names.score, len(self))
            return values[self.included_rows]
        mask = to_array(self._where)
        with remap_error_rows(mask):
            values = to_array(read_numeric_column(filter_rows(value, mask, name), name))
        return values[self.included_rows[mask]] if self.is_weighted else values  # type: ignore[index]

    @property
    def included_rows(self) -> BoolArray | slice:
        """Selects, from any input column, the rows that `validate` returns."""
        if self._subset is None:
            return self._find_included()
        mask = self._subset.copy()
        if self.is_weighted:
            mask[self._subset] = self._find_included()
        return mask

    def select_kernel_rows(self, values: Array) -> Array:
        """Returns, of one value for each input row, those of the rows in `kernel_rows`."""
        return values if self._subset is None else values[self._subset]

    def get_included_keys(self) -> Factorization:
        """Returns the keys of the rows that `validate` returns."""
        assert self.keys is not None
        included = self._find_included()
        return self.keys if isinstance(included, slice) else self.keys.take(included)

    def _find_included(self) -> BoolArray | slice:
        """Selects the rows of `kernel_rows` that have weight and are not masked."""
        mask, weights = self.kernel_rows.mask, self.kernel_rows.weights
        if weights is None:
            return slice(None) if mask is None else to_array(mask)
        return (to_array(weights) > 0) & (True if mask is None else to_array(mask))

    @property
    def input_dtype(self) -> Dtype:
        """The dtype of the scores as the kernel reads them, which may be an integer one."""
        return self.kernel_rows.scores.dtype

    @property
    def is_weighted(self) -> bool:
        return self.kernel_rows.weights is not None

    @property
    def input_row_count(self) -> int:
        return len(self if self._subset is None else self._subset)

    @property
    def labels(self) -> LabelColumn:
        if self._labels is None:
            self._labels = LabelColumn(
                self.kernel_rows.labels, self.names.label, self.kernel_rows.mask
            )
        return self._labels

    @property
    def label_pair(self) -> LabelPair:
        """The positive label, and the negative one if some row has it."""
        if self._pos_label is None:
            return BINARY_LABELS
        return LabelPair.from_labels(self._pos_label, self.labels.first_labels)

    def get_input_index(self, row: int) -> int:
        """Converts the index of a validated row to its index in the input."""
        mask = self.included_rows
        return int(row if isinstance(mask, slice) else np.flatnonzero(mask)[row])

    def count_classes(self) -> tuple[float, float]:
        """Returns the class totals. This validates every row."""
        counts = self.run(_core.Rows.confusion_at, 0.0)
        return counts.positives, counts.negatives

    def compute_area(self, kind: _core.Area) -> float:
        return self.run(_core.Rows.area, kind)

    def __len__(self) -> int:
        return len(self.kernel_rows.scores)

    def run[**P, T](
        self, method: Callable[Concatenate[_core.Rows, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Calls `method` on `kernel_rows`, and converts `BadRows` to an `InputError`."""
        try:
            return method(self.kernel_rows, *args, **kwargs)
        except _core.BadRows as error:
            field, row, count = error.args
        if field == "label" and self.kernel_rows.mask is not None:
            # The message lists the labels, and must not list those that are left out.
            self.drop_excluded_rows()
        with remap_error_rows(self._subset):
            self._raise_invalid_rows(field, row, count)

    def _raise_invalid_rows(self, field: str, row: int, count: int) -> NoReturn:
        if field == "label":
            self.labels.raise_invalid(self._pos_label)
        if field == "weight" and self.kernel_rows.weights is not None:
            raise make_weight_error(self.kernel_rows.weights, self.names.weight, row, count)
        raise make_score_error(self.kernel_rows.scores, self.names.score, row, count)


def _is_plain(value: object) -> bool:
    """Whether an argument needs no import, flattening or check of its index."""
    return value is None or (type(value) is np.ndarray and value.ndim == 1)


def read_grouped_rows(
    y_true: object,
    y_score: object,
    by: object,
    sample_weight: object,
    pos_label: object,
    where: object,
    names: ColumnNames = _GROUPED_NAMES,
) -> InputColumns:
    """Returns the columns with the factorization of `by` as their `keys`, unless it is None."""
    return InputColumns(
        y_true,
        y_score,
        sample_weight,
        pos_label,
        names,
        clusters=by,
        where=where,
        read_keys=read_factorization,
    )
