"""The parsed command line."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from numpy.typing import ArrayLike

import seuil
from seuil._sweep.policy_rules import PolicyRule


@dataclass(frozen=True, kw_only=True)
class Options:
    """One field for each flag. A command that lacks a flag has the default here."""

    command: str
    rule: PolicyRule | None
    candidates: ArrayLike | None
    files: Sequence[str] = ()
    validation: str | None = None
    test: str | None = None
    policy: str | None = None
    threshold: Sequence[float] = ()
    label: str | None = None
    pos_label: str | None = None
    score: Sequence[str] = ()
    weight: str | None = None
    id: Sequence[str] = ()
    where: Sequence[tuple[str, str]] = ()
    labels: Sequence[str] = ()
    missing: Literal["refuse", "exclude"] = "refuse"
    patient: str | None = None
    site: str | None = None
    fold: str | None = None
    by: Sequence[str] = ()
    outcome: str | None = None
    no_header: bool = False
    score_dtype: str | None = None
    sheet: str | None = None
    encoding: Sequence[str] = ()
    decimal: str | None = None
    #: The arguments of `measure` that concern only the estimates.
    estimation: dict[str, Any]
    max_errors: int = 6
    json: bool = False
    out: str | None = None
    html: str | None = None
    table: str | None = None
    #: With fixed thresholds, the upper one of a review band.
    upper_threshold: float | None = None
    #: Each label column, with the score column of one of its models.
    multilabel: Sequence[tuple[str, str]] = ()
    #: The rules of a multilabel policy, whose columns of costs must be read too.
    label_rules: Sequence[PolicyRule] = ()
    #: The result of the command `sample-size`, which depends on nothing but its flags.
    sample_size: seuil.SampleSize | None = None
    require: Sequence[str] = ()
    model: str | None = None
    baseline: str | None = None
    require_by: str | None = None
    fail_on: Sequence[str] = ()

    @property
    def label_column(self) -> str:
        return self.label or "label"

    @property
    def score_columns(self) -> Sequence[str]:
        return self.score or [*dict.fromkeys(score for _, score in self.multilabel)] or ["score"]

    @property
    def scores_by_label(self) -> dict[str, list[str]]:
        """Empty without --multilabel."""
        return {
            label: [s for n, s in self.multilabel if n == label] for label, _ in self.multilabel
        }


class Output(NamedTuple):
    """What a command prints."""

    text: str
    #: If a requirement or --fail-on fails, the line for stderr.
    failure: str = ""
