"""The flow of a table's rows: given, excluded and analysed."""

from collections.abc import Hashable
from dataclasses import dataclass

from seuil._utils.extras import set_public_module
from seuil._utils.records import Record


@set_public_module
@dataclass(frozen=True)
class Cases(Record):
    """The flow of one table's rows, as in `result.cases` and `policy.cases`. None is weighted.

    Attributes
    ----------
    given
        The rows of the table.
    excluded
        Those left out under `missing="exclude"`.
    excluded_by_column, excluded_by_site
        The same rows by the column that lacks a value, where one row can count several times,
        and by site.
    weightless
        Further rows left out because their weight is 0.
    positives, negatives
        The rows analysed, by class.
    patients
        The distinct patients among them, or None without a `patient` column.
    positive_patients, negative_patients
        The patients with a row of each class; without a `patient` column, the rows.
    """

    given: int
    excluded: int
    excluded_by_column: dict[Hashable, int]
    excluded_by_site: dict[Hashable, int]
    weightless: int
    positives: int
    negatives: int
    patients: int | None
    positive_patients: int
    negative_patients: int

    @property
    def analysed(self) -> int:
        """The rows behind every estimate."""
        return self.positives + self.negatives
