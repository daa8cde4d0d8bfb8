"""Thresholds that have been chosen, ready to apply, save and measure."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from seuil import _core
from seuil._evaluation.policy_json import encode_policy, make_policy_format
from seuil._evaluation.policy_record import ThresholdSelection
from seuil._evaluation.predictions import are_decisions
from seuil._evaluation.review_band import ZONE_NAMES
from seuil._inputs.containers import is_native, to_array
from seuil._inputs.dtypes import get_score_dtype
from seuil._inputs.numeric_columns import make_score_error, read_numeric_column
from seuil._inputs.scalars import round_threshold
from seuil._inputs.tables import InputTable, is_table
from seuil._report.summary import tabulate_policy
from seuil._typing import BoolArray, FilePath
from seuil._utils.extras import set_public_module
from seuil._utils.text_table import Displayed, TextTable
from seuil._utils.versioned_json import save_json

_ACTIONS = np.array(ZONE_NAMES)


@set_public_module
@dataclass(frozen=True, repr=False, eq=False)
class Policy(ThresholdSelection, Displayed):
    """A threshold for each model, as `seuil.choose` makes it.

    In memory, and in a pickle, a policy also holds the validation scores and hashes of the
    patients and ids, so that `measure` can reject a test table that overlaps. The file that `save`
    writes holds nothing about any row.

    Attributes
    ----------
    thresholds : dict
        For each model, the score from which a case is flagged. `inf` flags no row, and `-inf`
        every row.
    upper_thresholds : dict or None
        Under a `ReviewBand`, each model's upper threshold. `thresholds` has the lower ones.
    best_model
        The model that the rule prefers on validation.
    tied_models : tuple
        The other models that tie with `best_model` under the rule.
    rule
        The rule that chose.
    decisions : tuple
        The columns that held only 0 and 1, and so are used unchanged.
    validation : dict
        For each model, its `Choice` on the validation table.
    cases : Cases
        The validation rows that were given, excluded and analysed.
    columns : Columns
        The names of the columns that were read.
    outcome : str or None
        The condition's name in sentences.

    Examples
    --------
    >>> validation = {"label": [0, 0, 1, 1], "score": [0.08, 0.21, 0.47, 0.93]}
    >>> policy = seuil.choose(validation, rule=seuil.Youden())
    >>> policy.save("policy.json")
    >>> seuil.Policy.load("policy.json").predict([0.1, 0.4])
    array([False,  True])
    """

    def predict(self, scores: object, model: Hashable = None) -> BoolArray:
        """Whether to flag each new case.

        Parameters
        ----------
        scores
            One finite score, a column of them, or a table that has the model's column.
        model
            The model that made the scores; by default `best_model`.

        Returns
        -------
        ndarray of bool
            True where `score >= threshold`.

        Examples
        --------
        >>> policy = seuil.choose({"label": [0, 1], "cnn": [0.1, 0.5]}, scores="cnn",
        ...                       rule=seuil.Youden())
        >>> policy.predict([0.29, 0.3], model="cnn")
        array([False,  True])
        """
        return self._find_zones(scores, model, None).view(bool)

    def predict_action(self, scores: object, model: Hashable = None) -> NDArray[np.str_]:
        """The action for each new case.

        Parameters
        ----------
        scores, model
            As for `predict`.

        Returns
        -------
        ndarray
            "negative" below the threshold, "positive" from the upper threshold up, and "review"
            in between. Without a `ReviewBand`, no case is under review.
        """
        zones = self._find_zones(scores, model, self.upper_thresholds or self.thresholds)
        return np.asarray(_ACTIONS.take(zones))

    def _find_zones(
        self, scores: object, model: Hashable, upper_thresholds: dict[Hashable, float] | None
    ) -> NDArray[np.uint8]:
        """Returns how many of the model's one or two thresholds each score reaches."""
        model, name = self.best_model if model is None else model, "scores"
        if model not in self.thresholds:
            raise ValueError(f"the policy has no model {model!r}. It has {list(self.thresholds)}.")
        if not is_native(scores):
            if np.isscalar(scores) or (isinstance(scores, np.ndarray) and not scores.ndim):
                column = np.atleast_1d(np.asarray(scores))
                return self._find_zones(column, model, upper_thresholds).reshape(())
            if is_table(scores):
                table = InputTable(scores, name)
                scores, name = table[model], table.describe(model)
        values = read_numeric_column(scores, name, exact=True)
        dtype = get_score_dtype(scores, values.dtype)
        lower = round_threshold(self.thresholds[model], dtype)
        upper = round_threshold(upper_thresholds[model], dtype) if upper_thresholds else None
        try:
            zones = _core.count_reached_thresholds(values, lower, upper)
        except _core.BadRows as error:
            raise make_score_error(values, name, *error.args[1:]) from None
        if model in self.decisions and not are_decisions(to_array(values)):
            raise ValueError(
                f"{model!r} held only 0 and 1 on validation, so it has no threshold, but {name} "
                "holds other values. Pass its decisions, or choose again on its scores."
            )
        return zones

    def save(self, path: FilePath) -> None:
        """Writes the policy as JSON. If that fails, an existing file is left intact.

        Parameters
        ----------
        path
            The file to write, which `Policy.load` opens in this and any later release.

        Examples
        --------
        >>> policy = seuil.choose({"label": [0, 1], "score": [0.1, 0.5]}, rule=seuil.Youden())
        >>> policy.save("policy.json")
        """
        save_json(self.to_dict(), path)

    @classmethod
    def load(cls, path: FilePath) -> Self:
        """Opens a file that `save` wrote.

        Parameters
        ----------
        path
            The file to read.

        Returns
        -------
        Policy
            It holds no validation row, so `measure` finds a partial overlap only if it is given
            `validation`. A rule that was a function comes back as its name.

        Examples
        --------
        >>> seuil.choose({"label": [0, 1], "score": [0.1, 0.5]}, rule=seuil.Youden()).save("p.json")
        >>> seuil.Policy.load("p.json").thresholds
        {'score': 0.3}
        """
        return make_policy_format(cls).load(path)

    def to_dict(self) -> dict[str, Any]:
        """What `save` writes.

        Returns
        -------
        dict
            Strict JSON, in which the threshold None flags no row and "-inf" every row.

        Examples
        --------
        >>> policy = seuil.choose({"label": [0, 1], "score": [0.1, 0.5]}, rule=seuil.Youden())
        >>> policy.to_dict()["thresholds"]
        {'score': 0.3}
        """
        return encode_policy(self)

    @classmethod
    def from_dict(cls, record: dict[str, Any]) -> Self:
        """The policy that `to_dict` describes.

        Parameters
        ----------
        record
            What `to_dict` returned.

        Returns
        -------
        Policy
            As from `load`, with nothing about any row.

        Examples
        --------
        >>> policy = seuil.choose({"label": [0, 1], "score": [0.1, 0.5]}, rule=seuil.Youden())
        >>> seuil.Policy.from_dict(policy.to_dict()) == policy
        True
        """
        return make_policy_format(cls).parse(record, "record")

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Policy):
            return NotImplemented
        return self.to_dict() == other.to_dict()

    __hash__ = None  # type: ignore[assignment]

    def _tabulate(self) -> list[TextTable]:
        return tabulate_policy(self)
