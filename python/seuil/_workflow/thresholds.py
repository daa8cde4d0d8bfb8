"""Matching the thresholds of a policy, or fixed ones, to the columns of a test table."""

from collections.abc import Hashable, Mapping
from typing import NamedTuple

from seuil._evaluation.columns import ColumnKeys, Columns, to_column_tuple
from seuil._evaluation.dataset import Dataset
from seuil._evaluation.predictions import DECISION_THRESHOLD, are_decisions
from seuil._evaluation.review_band import UpperThreshold
from seuil._inputs.samples import ValidatedSamples, apply_threshold
from seuil._inputs.scalars import read_threshold
from seuil._inputs.tables import InputTable
from seuil._utils.messages import Message, Parameter
from seuil._workflow.assembly import AppliedThreshold
from seuil._workflow.policy import Policy


class FixedThreshold(NamedTuple):
    lower: float
    #: None without a review band.
    upper: float | None = None


type FixedThresholds = dict[Hashable, FixedThreshold] | FixedThreshold


def read_thresholds(supplied: object) -> FixedThresholds:
    if isinstance(supplied, Mapping):
        return {name: _read_fixed(t, f"the threshold of {name!r}") for name, t in supplied.items()}
    try:
        return _read_fixed(supplied, "the threshold")
    except TypeError:
        raise TypeError(
            "policy must be a Policy, a dict of thresholds by score column, one threshold or a "
            f"pair, not {type(supplied).__name__}. To open a file, use seuil.Policy.load."
        ) from None


def _read_fixed(value: object, name: str) -> FixedThreshold:
    if not (isinstance(value, tuple | list) and len(value) == 2):
        return FixedThreshold(read_threshold(value, name))
    lower, upper = (read_threshold(item, name) for item in value)
    if lower > upper:
        raise ValueError(f"{name} is {value!r}. Give the lower threshold first.")
    return FixedThreshold(lower, upper)


def _apply_band(
    applied: AppliedThreshold, samples: ValidatedSamples, upper: float | None
) -> AppliedThreshold:
    if upper is None:
        return applied
    return applied._replace(upper=UpperThreshold(upper, apply_threshold(samples, upper)))


def match_columns(
    thresholds: object, scores: ColumnKeys | Mapping[Hashable, Hashable]
) -> dict[Hashable, Hashable]:
    """Each model to measure, with its column in the test table."""
    model_names = list(thresholds) if isinstance(thresholds, dict) else []
    if isinstance(scores, Mapping):
        models = dict(scores)
    else:
        requested = to_column_tuple(scores, "scores") or tuple(
            model_names or ["score"] * (thresholds != {})
        )
        Columns(None, requested)
        is_renamed = len(requested) == len(model_names) and not set(requested) & set(model_names)
        models = _pair_columns(model_names, requested) if is_renamed else {n: n for n in requested}
    return models


def _pair_columns(
    models: list[Hashable], columns: tuple[Hashable, ...]
) -> dict[Hashable, Hashable]:
    """Pairs a model with the column of its name in another letter case, and the others in order."""
    remaining, pairs = list(columns), {}
    for model in models:
        matches = [column for column in remaining if str(column).lower() == str(model).lower()]
        if matches:
            pairs[model] = remaining.pop(remaining.index(matches[0]))
    return {model: pairs[model] if model in pairs else remaining.pop(0) for model in models}


def check_models(policy: Policy, models: dict[Hashable, Hashable], table: InputTable) -> None:
    """A model that the policy lacks can only be a column of decisions, beside one that it has."""
    added = [name for name in models if name not in policy.thresholds]
    for name in added:
        if len(added) == len(models) or models[name] not in table.columns:
            raise _make_unknown_model_error(policy, name)


def _make_unknown_model_error(policy: Policy, name: Hashable) -> ValueError:
    mapping = Parameter("scores", "={model: column}")
    return ValueError(
        Message(
            t"the policy has no model {name!r}. It has {list(policy.thresholds)}: name some of "
            t"those, or pass {mapping}. Only a column of 0 and 1 can be added to them."
        )
    )


def apply_policy(dataset: Dataset, name: Hashable, policy: Policy) -> AppliedThreshold:
    samples, is_added = dataset.models[name], name not in policy.thresholds
    is_unchanged_decision = (is_added or name in policy.decisions) and are_decisions(samples.scores)
    if is_added and not is_unchanged_decision:
        raise _make_unknown_model_error(policy, name)
    threshold = policy.thresholds.get(name, DECISION_THRESHOLD)
    applied = AppliedThreshold(
        threshold, apply_threshold(samples, threshold), is_unchanged_decision
    )
    return _apply_band(applied, samples, (policy.upper_thresholds or {}).get(name))


def apply_fixed_threshold(
    dataset: Dataset, name: Hashable, thresholds: FixedThresholds
) -> AppliedThreshold:
    samples = dataset.models[name]
    supplied = thresholds.get(name) if isinstance(thresholds, dict) else thresholds
    has_decisions = are_decisions(samples.scores)
    # A threshold that was given for this column is kept. In (0, 1] it changes no decision.
    is_column_specific = isinstance(thresholds, dict) or len(dataset.models) == 1
    if has_decisions and (supplied is None or not is_column_specific):
        supplied = FixedThreshold(DECISION_THRESHOLD)
    if supplied is None:
        raise ValueError(
            f"there is no threshold for {name!r}, and it holds values other than 0 and 1. Add it "
            "to the dict of thresholds."
        )
    lower, upper = supplied
    applied = AppliedThreshold(
        lower, apply_threshold(samples, lower), has_decisions and 0 < lower <= 1
    )
    return _apply_band(applied, samples, upper)
