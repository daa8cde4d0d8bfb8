"""The positive and negative labels, which must agree between batches and shards."""

import json
from dataclasses import dataclass
from numbers import Integral, Real

import numpy as np

from seuil._inputs.labels import is_same_label
from seuil._typing import Array
from seuil._utils.records import InternalRecord

type Label = str | int | float | None


@dataclass(frozen=True)
class LabelPair(InternalRecord, tag="label pair"):
    """The two labels, as numbers or text. One that is not known is None."""

    positive: Label = None
    negative: Label = None

    @classmethod
    def from_labels(cls, pos_label: object, labels: Array) -> LabelPair:
        others = [label for label in labels if not is_same_label(label, pos_label)]
        return cls(_to_json_scalar(pos_label), *map(_to_json_scalar, others[:1]))

    @classmethod
    def from_json(cls, text: str) -> LabelPair:
        positive, negative = json.loads(text)
        if not all(isinstance(label, str | int | float | None) for label in (positive, negative)):
            raise ValueError("the labels are not numbers or text")
        return cls(positive, negative)

    def to_json(self) -> str:
        return json.dumps([_to_json_scalar(self.positive), _to_json_scalar(self.negative)])

    def merge(self, other: LabelPair) -> LabelPair:
        """Returns the pair for the rows of both. Raises if they disagree."""
        if self is other or other.positive is None:
            return self
        if self.positive is None:
            return other
        if self.positive != other.positive:
            raise ValueError(
                f"the positive label is {self.positive!r} in some rows and {other.positive!r} in "
                "others. Use one pos_label for every batch and shard."
            )
        if self.has_third_label(other):
            raise ValueError(f"there is a third label, {other.negative!r}. {self.format_remedy()}")
        return other if self.negative is None else self

    def has_third_label(self, other: LabelPair) -> bool:
        """Whether the two agree on the positive label, and not on the negative one."""
        negatives = {self.negative, other.negative} - {None}
        return self.positive == other.positive and len(negatives) > 1

    def format_remedy(self) -> str:
        return (
            f"Other rows hold {self.negative!r}, and pos_label is {self.positive!r}. Spell the "
            "labels the same way throughout."
        )


UNKNOWN_LABELS = LabelPair()
BINARY_LABELS = LabelPair(1, 0)


def _to_json_scalar(label: object) -> Label:
    """A label as JSON can hold it. Equal labels give equal results."""
    if isinstance(label, np.floating):
        # Read a float32 label of 0.1 as the decimal 0.1.
        label = float(str(label))
    elif isinstance(label, np.generic):
        label = label.item()
    if label is None or isinstance(label, str):
        return label and str.__str__(label)
    if isinstance(label, Integral):
        return int(label)
    return float(label) if isinstance(label, Real) else str(label)
