"""The result of an evaluation, with the ways to show and save it."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from numpy.typing import ArrayLike

from seuil._diagnostics.check import Finding
from seuil._diagnostics.registry import DiagnosedEvaluation
from seuil._evaluation.cases import Cases
from seuil._evaluation.comparison import Comparison
from seuil._evaluation.model_result import ModelResult
from seuil._inputs.scalars import validate_integer
from seuil._report.json_export import encode_evaluation
from seuil._report.long_table import (
    LongRow,
    LongTable,
    encode_csv,
    flatten_metrics,
    iter_long_rows,
    make_long_table,
)
from seuil._report.summary import tabulate_evaluation
from seuil._sweep.policy_rules import PolicyRule
from seuil._typing import FilePath
from seuil._utils.atomic_write import write_bytes
from seuil._utils.extras import require_extra, set_public_module
from seuil._utils.text_table import Displayed, TextTable
from seuil._workflow.policy import Policy
from seuil._workflow.requirements import (
    RequirementCheck,
    check_requirements,
    parse_requirements,
    tabulate_requirements,
)

type _Images = ArrayLike | Sequence[object] | Mapping[Hashable, object]


@set_public_module
@dataclass(frozen=True, repr=False, eq=False)
class Evaluation(Displayed):
    """Thresholds measured on test rows. Print it for a summary that opens with the findings.

    It keeps a copy of the rows, also in a pickle, and computes each estimate when that is
    first read.

    Attributes
    ----------
    models : dict of ModelResult
        Each model's result, by name.
    best_model
        The model that the rule prefers on validation. With fixed thresholds, the first model
        that is not a decision.
    policy : Policy or None
        What was measured, or None for fixed thresholds. From `cross_evaluate`, the policy to
        deploy.

    Examples
    --------
    >>> test = {"label": [0, 0, 1, 1], "cnn": [0.1, 0.6, 0.4, 0.9]}
    >>> result = seuil.measure({"cnn": 0.3}, test)
    >>> result.models["cnn"].specificity.value
    0.5
    >>> [finding.kind for finding in result.findings]
    ['few_cases']
    """

    models: dict[Any, ModelResult]
    best_model: Any
    policy: Policy | None

    @cached_property
    def _record(self) -> DiagnosedEvaluation:
        return DiagnosedEvaluation(self.models, self.best_model, self.policy)

    @property
    def findings(self) -> list[Finding]:
        """The problems that the checks found, the most serious kinds first."""
        return self._record.diagnostics.findings

    @property
    def checked(self) -> list[str]:
        """The kinds of finding that these tables and this rule allowed a check for."""
        return self._record.diagnostics.checked

    @property
    def comparisons(self) -> list[Comparison]:
        """Each pair of models."""
        return self._record.comparisons

    @property
    def rule(self) -> PolicyRule | None:
        """The rule that chose, or the one given with fixed thresholds, if any."""
        return self._record.rule

    @property
    def objective(self) -> str | None:
        """The attribute of each model that the rule optimises; None without a built-in rule."""
        return self._record.settings.objective

    @property
    def cases(self) -> Cases:
        """The test rows that were given, excluded and analysed."""
        return self._record.cases

    @property
    def confidence_level(self) -> float:
        """The level of every interval."""
        return self._record.settings.confidence_level

    @property
    def patients(self) -> tuple[int | None, int] | None:
        """The distinct patients in validation, if known, and in test; None without `patient`."""
        return self._record.patients

    @property
    def site(self) -> Hashable:
        """The name of the site column, if there is one."""
        return self._record.settings.site

    @property
    def outcome(self) -> str | None:
        """The condition's name in sentences."""
        return self._record.settings.outcome

    @property
    def candidates(self) -> list[float] | None:
        """The thresholds that the rule was restricted to; None if unrestricted or not known."""
        return self._record.candidates

    def check_requirements(
        self,
        requirements: str | Iterable[str],
        *,
        model: Hashable = None,
        baseline: Hashable = None,
        by: Hashable = None,
    ) -> RequirementCheck:
        """Checks goals for the metrics against their intervals.

        Parameters
        ----------
        requirements
            Each is a metric's name in `table`, one of `>= > <= <`, and a number.
        model
            The model to check; by default the one that was chosen on validation.
        baseline
            Another model. Each requirement is then about `model` minus this one.
        by
            The site or a `by` column. Every group must then meet each requirement.

        Returns
        -------
        RequirementCheck

        Examples
        --------
        >>> result = seuil.measure(0.5, {"label": [0, 1] * 50, "score": [0.1, 0.9] * 50})
        >>> check = result.check_requirements(["sensitivity >= 0.9", "specificity >= 0.95"])
        >>> check.table()["status"]
        ['met', 'inconclusive']
        """
        return check_requirements(
            self._record, parse_requirements(requirements), model, baseline, by
        )

    def table(self) -> LongTable:
        """Every estimate as one long table, which any dataframe takes.

        Returns
        -------
        dict
            The columns `model`, `by`, `group`, `figure`, `value`, `low` and `high`; the
            interval's `method`; a proportion's `numerator` and `denominator`; and a limit's
            `status`. `by` and `group` are None for the whole test table. A figure has its
            attribute's name, such as "auc" or "calibration.slope". Two models' comparison has
            `by="against"`.

        Examples
        --------
        >>> result = seuil.measure({"cnn": 0.3}, {"label": [0, 1], "cnn": [0.1, 0.6]})
        >>> result.table()["figure"][:6]
        ['threshold', 'tp', 'fn', 'fp', 'tn', 'sensitivity']
        """
        return make_long_table(self._record)

    def to_metrics(self) -> dict[str, float]:
        """Every finite number of `table()` under one key, for an experiment tracker.

        Returns
        -------
        dict
            The keys join `model`, `by`, `group` and `figure` with slashes, and a bound's ends in
            `_low` or `_high`. They hold only ASCII letters, digits and `_ . / -`.

        Examples
        --------
        >>> result = seuil.measure({"cnn": 0.3}, {"label": [0, 1], "cnn": [0.1, 0.6]})
        >>> result.to_metrics()["cnn/sensitivity"]
        1.0
        """
        return flatten_metrics((None, row) for row in iter_long_rows(self._record))

    def to_csv(self, path: FilePath) -> None:
        """Writes `table()` as CSV. A name that looks like a formula gets a leading apostrophe.

        Parameters
        ----------
        path
            The file to write. If writing fails, an existing file is left intact.

        Examples
        --------
        >>> seuil.measure({"cnn": 0.3}, {"label": [0, 1], "cnn": [0.1, 0.6]}).to_csv("table.csv")
        """
        write_bytes(path, encode_csv(LongRow._fields, iter_long_rows(self._record)))

    def to_dict(self, *, max_errors: int | None = 6) -> dict[str, Any]:
        """Everything but the sweeps, starting with the findings.

        Parameters
        ----------
        max_errors
            How many of each model's worst false negatives and false positives to list; None lists
            them all.

        Returns
        -------
        dict
            Strict JSON, in which what is undefined or infinite is None. The threshold None flags
            no row, and "-inf" every row.

        Examples
        --------
        >>> result = seuil.measure({"cnn": 0.3}, {"label": [0, 1], "cnn": [0.1, 0.6]})
        >>> result.to_dict()["models"]["cnn"]["test"]
        {'tp': 1, 'fn': 0, 'fp': 0, 'tn': 1}
        """
        limit = None if max_errors is None else validate_integer(max_errors, "max_errors", 0, 2**63)
        return encode_evaluation(self._record, limit)

    def to_html(
        self,
        path: FilePath,
        *,
        title: str = "Threshold report",
        images: _Images | None = None,
        heatmaps: _Images | None = None,
        max_errors: int = 6,
        requirements: RequirementCheck | None = None,
    ) -> None:
        """Writes a one-file report that works offline. Needs the `plot` extra.

        Parameters
        ----------
        path
            The file to write. If writing fails, an existing file is left intact.
        title
            The report's heading.
        images, heatmaps
            An array or a path for each row of the test table, or a dict of them by id. Heatmaps
            belong to the best model, unless they are given in a dict by model name.
        max_errors
            How many of each model's worst false negatives and false positives to show. The file
            holds nothing about any other row.
        requirements
            The result of `check_requirements`, to show on the first page.

        Examples
        --------
        >>> result = seuil.measure({"cnn": 0.3}, {"label": [0, 1], "cnn": [0.1, 0.6]})
        >>> result.to_html("report.html", title="Two radiographs")
        """
        with require_extra("plot"):
            from seuil._report.html.page import render_page

        error_count = validate_integer(max_errors, "max_errors", 0, 1000)
        table = tabulate_requirements(requirements)
        write_bytes(
            path, render_page(self._record, str(title), images, heatmaps, error_count, table)
        )

    def _tabulate(self) -> list[TextTable]:
        return tabulate_evaluation(self._record)
