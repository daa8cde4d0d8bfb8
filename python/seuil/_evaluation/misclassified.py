"""The test rows that a model misclassified."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from seuil._typing import Array
from seuil._utils.extras import set_public_module
from seuil._utils.text_table import Displayed, TextTable, abridge_rows


@set_public_module
class Mistakes(Displayed):
    """Test rows, the most confident mistake first, as in `model.missed`.

    Index by a column's name for its values, by a number for one row as a `dict`, or by a slice
    for fewer.

    Attributes
    ----------
    rows : ndarray
        Their positions in the test table, as for `test.iloc[mistakes.rows]`.
    ids : ndarray
        The values of the `id` column, or the positions if there is none.
    scores : ndarray
        The model's scores.
    """

    def __init__(
        self, title: str, rows: Array, ids: Array, scores: Array, columns: dict[Any, Array]
    ) -> None:
        self._record = title, columns
        self.rows = rows
        self.ids = ids
        self.scores = scores

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, slice):
            return self._slice(key)
        if isinstance(key, int | np.integer):
            return {name: column[[int(key)]].tolist()[0] for name, column in self.to_dict().items()}
        return {"row": self.rows, "id": self.ids, "score": self.scores, **self._record[1]}[key]

    def __iter__(self) -> Iterator[dict[Any, Any]]:
        return (self[index] for index in range(len(self)))

    def to_dict(self) -> dict[Any, Array]:
        """Columns for any dataframe.

        Returns
        -------
        dict
            `row`, and the columns of the test table that were named. If one of those is called
            "row" too, it is "row (table)".

        Examples
        --------
        >>> result = seuil.measure({"cnn": 0.5}, {"label": [0, 1, 1], "cnn": [0.2, 0.4, 0.9]})
        >>> result.models["cnn"].missed.to_dict()
        {'row': array([1]), 'cnn': array([0.4])}
        """
        columns = {"row (table)" if n == "row" else n: c for n, c in self._record[1].items()}
        return {"row": self.rows, **columns}

    def _slice(self, part: slice) -> Self:
        columns = {name: column[part] for name, column in self._record[1].items()}
        return type(self)(
            self._record[0], self.rows[part], self.ids[part], self.scores[part], columns
        )

    def _tabulate(self) -> list[TextTable]:
        columns = self.to_dict()
        rows = abridge_rows(len(self), lambda row: [str(c[row]) for c in columns.values()])
        return [
            TextTable(
                f"{self._record[0]}: {len(self):,}",
                [*map(str, columns)],
                rows,
                has_row_labels=False,
            )
        ]


def sort_errors(is_wrong: Array, ranks: Array, *, lowest: bool) -> Array:
    """Returns the rows of `is_wrong` from the lowest score or from the highest. Ties keep their
    table order."""
    rows = np.flatnonzero(is_wrong)
    # Sorting one packed integer is several times faster than a stable argsort.
    packed = (~ranks[rows] if lowest else ranks[rows]).astype(np.uint64) << 32 | rows.astype(
        np.uint64
    )
    return np.asarray(np.sort(packed).astype(np.uint32), np.intp)
