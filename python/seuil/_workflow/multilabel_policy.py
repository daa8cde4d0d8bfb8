"""A policy for each of several labels, and its file."""

import os
from collections.abc import Iterator, Mapping
from typing import Any

from seuil._evaluation.label_averages import AVERAGE_NAMES
from seuil._evaluation.policy_json import make_policy_format, to_json_name
from seuil._evaluation.terminology import format_threshold
from seuil._inputs.tables import InputTable
from seuil._sweep.rule_queries import describe_rule
from seuil._typing import BoolArray, FilePath
from seuil._utils.extras import set_public_module
from seuil._utils.text_table import Displayed, TextTable, abridge_rows
from seuil._utils.versioned_json import (
    JsonFormat,
    require,
    save_json,
    to_hashable,
)
from seuil._workflow.policy import Policy

_FORMAT, _VERSION = "seuil multilabel policy", 1


class LabelMapping[V](Displayed, Mapping[Any, V]):
    """A read-only mapping from one or more labels to objects of one type."""

    def __init__(self, values: Mapping[Any, V], value_type: type[V]) -> None:
        if not values or not all(isinstance(value, value_type) for value in values.values()):
            raise TypeError(
                f"{type(self).__name__} takes a mapping of one or more labels to "
                f"{value_type.__name__} objects."
            )
        if reserved := [label for label in values if label in AVERAGE_NAMES]:
            raise ValueError(f"the label {reserved[0]!r} is the name of an average. Rename it.")
        self._record: dict[Any, V] = dict(values)

    def __getitem__(self, label: Any) -> V:
        return self._record[label]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._record)

    def __len__(self) -> int:
        return len(self._record)


@set_public_module
class MultilabelPolicy(LabelMapping[Policy]):
    """A read-only mapping of each label to its `Policy`, from `choose_multilabel`.

    Parameters
    ----------
    policies
        A `Policy` for each label.
    """

    def __init__(self, policies: Mapping[Any, Policy]) -> None:
        super().__init__(policies, Policy)

    def predict(self, table: object) -> dict[Any, BoolArray]:
        """Whether each new case is flagged, by label.

        Parameters
        ----------
        table
            Has the score column of each label's best model.

        Returns
        -------
        dict
            For each label, what its policy's `predict` gives.
        """
        source = InputTable(table, "table")
        return {label: policy.predict(source) for label, policy in self.items()}

    def to_dict(self) -> dict[str, Any]:
        """What `save` writes: strict JSON values."""
        labels = [
            {"label": to_json_name(n, "label"), "policy": p.to_dict()} for n, p in self.items()
        ]
        return {"format": _FORMAT, "format_version": _VERSION, "labels": labels}

    def save(self, path: FilePath) -> None:
        """Writes every policy to one JSON file. If that fails, an existing file is left intact.

        Parameters
        ----------
        path
            The file to write, which `MultilabelPolicy.load` opens in this and any later release.
        """
        save_json(self.to_dict(), path)

    @staticmethod
    def load(path: FilePath) -> MultilabelPolicy:
        """Opens a file that `save` wrote.

        Parameters
        ----------
        path
            The JSON file.

        Returns
        -------
        MultilabelPolicy
        """
        return _JSON_FORMAT.load(path)

    def _tabulate(self) -> list[TextTable]:
        rows = [
            [
                str(label),
                str(p.best_model),
                format_threshold(p.thresholds[p.best_model]),
                describe_rule(p.rule),
            ]
            for label, p in self.items()
        ]
        header = "Label", "Model", "Threshold", "Rule"
        return [
            TextTable(
                "Chosen on validation data", header, abridge_rows(len(rows), rows.__getitem__)
            )
        ]


def load_any_policy(path: FilePath) -> Policy | MultilabelPolicy:
    """Opens the file of either kind of policy."""
    single_format = make_policy_format(Policy)
    record = single_format._replace(max_bytes=_JSON_FORMAT.max_bytes).read_json(path)
    is_multilabel = isinstance(record, dict) and record.get("format") == _FORMAT
    return (_JSON_FORMAT if is_multilabel else single_format).parse(record, os.fspath(path))


def _parse_fields(record: dict[str, Any]) -> MultilabelPolicy:
    policies = {
        to_hashable(item["label"]): Policy.from_dict(item["policy"]) for item in record["labels"]
    }
    require(len(policies) == len(record["labels"]), "a label is repeated")
    return MultilabelPolicy(policies)


_JSON_FORMAT = JsonFormat(
    name=_FORMAT,
    version_key="format_version",
    max_version=_VERSION,
    max_bytes=1 << 28,
    description="a saved multilabel policy",
    remedy="choose it again",
    parse_fields=_parse_fields,
)
