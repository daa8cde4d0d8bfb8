"""An evaluation for each of several labels."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from typing import Any

from seuil._diagnostics.check import Finding
from seuil._diagnostics.registry import DiagnosedEvaluation
from seuil._evaluation.label_averages import compute_averages
from seuil._report.label_tables import (
    LABEL_COLUMNS,
    encode_label_csv,
    iter_label_rows,
    tabulate_labels,
)
from seuil._report.long_table import flatten_metrics, to_columns
from seuil._typing import FilePath
from seuil._utils.atomic_write import write_bytes
from seuil._utils.extras import require_extra, set_public_module
from seuil._utils.records import get_record
from seuil._utils.text_table import TextTable
from seuil._utils.versioned_json import (
    make_unique_names,
    to_json_value,
)
from seuil._workflow.evaluation import Evaluation
from seuil._workflow.multilabel_policy import LabelMapping
from seuil._workflow.requirements import (
    RequirementCheck,
    check_requirements,
    parse_requirements,
    tabulate_requirements,
)


@set_public_module
class MultilabelEvaluation(LabelMapping[Evaluation]):
    """A read-only mapping of each label to its `Evaluation`, from `measure`.

    Parameters
    ----------
    results
        An `Evaluation` for each label.
    """

    def __init__(self, results: Mapping[Any, Evaluation]) -> None:
        super().__init__(results, Evaluation)

    @property
    def findings(self) -> list[Finding]:
        """The findings of every label. Each statement begins with its label."""
        return [
            replace(finding, statement=f"{label}: {finding}")
            for label, result in self.items()
            for finding in result.findings
        ]

    def table(self) -> dict[str, Any]:
        """Every label's `table` under a first column `label`, then the "macro" and "micro"
        averages of each label's best model, which have no intervals."""
        rows = iter_label_rows(self._get_records())
        return to_columns(LABEL_COLUMNS, ((label, *row) for label, row in rows))

    def to_metrics(self) -> dict[str, float]:
        """The finite numbers of `table`, with keys such as `edema/cnn/auc` and `macro/auc`."""
        return flatten_metrics(iter_label_rows(self._get_records()))

    def to_csv(self, path: FilePath) -> None:
        """Writes `table` as CSV.

        Parameters
        ----------
        path
            The file to write.
        """
        write_bytes(path, encode_label_csv(self._get_records()))

    def to_dict(self, *, max_errors: int | None = 6) -> dict[str, Any]:
        """Every label's `to_dict` under "labels", and the averages, as strict JSON values.

        Parameters
        ----------
        max_errors
            As for `Evaluation.to_dict`.

        Returns
        -------
        dict
        """
        labels = {label: result.to_dict(max_errors=max_errors) for label, result in self.items()}
        averages = compute_averages([get_record(result).best for result in self.values()])
        return dict(to_json_value({"labels": labels, **averages}))

    def check_requirements(
        self, requirements: str | Iterable[str], *, by: Hashable = None
    ) -> RequirementCheck:
        """Checks that the best model of every label meets each requirement.

        Parameters
        ----------
        requirements, by
            As for `Evaluation.check_requirements`.

        Returns
        -------
        RequirementCheck
            Its groups are the labels or, with `by`, pairs of a label and a group.
        """
        parsed = parse_requirements(requirements)
        results = [
            replace(item, group=label if by is None else (label, item.group))
            for label, result in self.items()
            for item in check_requirements(get_record(result), parsed, None, None, by).results
        ]
        return RequirementCheck(results, "each label's best model")

    def to_html(
        self,
        path: FilePath,
        *,
        title: str = "Threshold report",
        requirements: RequirementCheck | None = None,
    ) -> None:
        """Writes one report: an overview, and then each label. It needs the `plot` extra.

        Parameters
        ----------
        path
            The file to write.
        title
            The page's heading.
        requirements
            The result of `check_requirements`, to show first.
        """
        with require_extra("plot"):
            from seuil._report.html.page import render_multilabel_page
        write_bytes(
            path,
            render_multilabel_page(
                self._get_records(), str(title), tabulate_requirements(requirements)
            ),
        )

    def _get_records(self) -> dict[str, DiagnosedEvaluation]:
        return dict(zip(make_unique_names(self), map(get_record, self.values()), strict=True))

    def _tabulate(self) -> list[TextTable]:
        return [tabulate_labels(self._get_records())]
