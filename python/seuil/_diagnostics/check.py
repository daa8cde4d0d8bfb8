"""A finding, and the definition of the check that makes one."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from seuil._evaluation.model_result import ModelResult
from seuil._utils.extras import set_public_module
from seuil._utils.records import Record

#: A check gives a statement for each problem that it finds, or None if it could not be made.
type CheckResult = list[str] | None


@set_public_module
@dataclass(frozen=True)
class Finding(Record):
    """Something that a reviewer must know, as in `result.findings`.

    Attributes
    ----------
    kind : str
        The check that made it, such as "shift" or "few_cases". The manual lists them all.
    model
        The model that it concerns, or None if it concerns the tables.
    statement : str
        What was found, with its figures and what to do.
    """

    kind: str
    model: Any
    statement: str

    def __str__(self) -> str:
        return self.statement


class Check(NamedTuple):
    """Everything that defines one kind of finding."""

    #: The value of `Finding.kind`.
    kind: str
    #: The finding's heading in the report.
    title: str
    #: What was checked for, in the summary of the checks that found nothing. Empty to omit it.
    subject: str
    detect: Callable[[ModelResult], CheckResult]
    #: If False, the check concerns the tables, and runs once with the best model.
    is_per_model: bool = True
