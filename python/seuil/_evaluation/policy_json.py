"""A policy as JSON. Every later release must read versions 1 and 2, whose keys include the field
names of `Cases`, `Columns` and `ValidationSummary`."""

import math
import sys
from collections.abc import Hashable
from dataclasses import asdict, fields, replace
from typing import Any

import numpy as np

from seuil import _core
from seuil._evaluation.cases import Cases
from seuil._evaluation.columns import Columns, validate_outcome
from seuil._evaluation.policy_record import (
    MIN_SITE_CLASS_ROWS,
    SiteSummary,
    ThresholdSelection,
    UpperSelection,
    ValidationRecord,
    ValidationSummary,
    normalize_site_name,
)
from seuil._inputs.scalars import validate_float, validate_non_negative
from seuil._sweep.confusion import Choice, Confusion, get_cut
from seuil._sweep.policy_rules import PolicyRule, ReviewBand, has_row_costs
from seuil._sweep.rule_queries import UnsavedFunction, describe_rule, get_predictive_guarantees
from seuil._sweep.rules import AnyRule, Rule, Within, get_arguments
from seuil._utils.records import get_record
from seuil._utils.versioned_json import (
    JsonFormat,
    encode_threshold,
    make_unique_names,
    require,
    to_hashable,
    to_json_value,
)

_FORMAT = "seuil policy"
#: Version 2 adds the review band and the confidence of a predictive value. A policy with neither is
#: written as version 1, which earlier releases read.
_VERSION = 2


def encode_policy(policy: ThresholdSelection) -> dict[str, Any]:
    names = dict(zip(policy.thresholds, make_unique_names(policy.thresholds), strict=True))
    columns = {field.name: getattr(policy.columns, field.name) for field in fields(Columns)}
    sites = {name: site for name, site in get_record(policy).sites.items() if not _is_small(site)}
    excluded = policy.cases.excluded_by_site.items()
    cases = replace(
        policy.cases,
        excluded_by_site={key: n for key, n in excluded if normalize_site_name(key) in sites},
    )
    upper = {names[key]: encode_threshold(t) for key, t in (policy.upper_thresholds or {}).items()}
    return {
        "format": _FORMAT,
        "format_version": _VERSION if upper or get_predictive_guarantees(policy.rule) else 1,
        "seuil_version": _core.VERSION,
        "thresholds": {names[key]: encode_threshold(t) for key, t in policy.thresholds.items()},
        **({"upper_thresholds": upper} if upper else {}),
        "best_model": names[policy.best_model],
        "tied_models": [names[key] for key in policy.tied_models],
        "decisions": [names[key] for key in policy.decisions],
        "rule": encode_rule(policy.rule),
        "among_candidates": get_record(policy).among_candidates,
        "outcome": policy.outcome,
        "columns": {role: to_json_name(name, role) for role, name in columns.items()},
        "validation": {
            "cases": to_json_value(cases),
            "effective_cases": get_record(policy).effective_cases,
            "models": {
                names[key]: {
                    **_encode_counts(counts),
                    **_encode_summary(get_record(policy).summaries[key]),
                }
                for key, counts in policy.validation.items()
            },
            "sites": {
                name: {"rows": site.rows, "prevalence": site.prevalence}
                for name, site in sites.items()
            },
        },
    }


def _is_small(site: SiteSummary) -> bool:
    scarcer_rows = site.rows * min(site.prevalence, 1 - site.prevalence)
    return round(scarcer_rows) < MIN_SITE_CLASS_ROWS if site.is_small is None else site.is_small


def _encode_summary(summary: ValidationSummary) -> dict[str, Any]:
    return {name: value for name, value in asdict(summary).items() if value is not None}


def _encode_counts(choice: Choice) -> dict[str, Any]:
    """The four counts, and the cost if they do not give it. The exact cut is a row's score."""
    counts = Confusion.to_dict(choice)
    return {**counts, "cost": choice.cost()} if has_row_costs(choice.rule) else counts


def encode_rule(rule: PolicyRule) -> dict[str, Any]:
    """A built-in rule with its arguments; any other by its description alone."""
    record: dict[str, Any] = {"description": describe_rule(rule)}
    if isinstance(rule, ReviewBand):
        record |= {
            "name": "ReviewBand",
            "lower": encode_rule(rule.lower),
            "upper": encode_rule(rule.upper),
        }
    elif isinstance(rule, Within):
        parts = {"rule": encode_rule(rule.rule), "limits": [*map(encode_rule, rule.limits)]}
        record |= {"name": "Within", **parts}
    elif isinstance(rule, Rule) and _find_rule_type(type(rule).__name__) is type(rule):
        record |= {"name": type(rule).__name__, **get_arguments(rule)}
    return record


def make_policy_format[C: ThresholdSelection](policy_type: type[C]) -> JsonFormat[C]:
    return JsonFormat(
        name=_FORMAT,
        version_key="format_version",
        max_version=_VERSION,
        # A policy of a thousand models and sites is a tenth of this.
        max_bytes=1 << 24,
        description="a saved policy",
        remedy="choose it again",
        parse_fields=lambda record: _decode_policy(record, policy_type),
    )


def _decode_policy[C: ThresholdSelection](record: dict[str, Any], policy_type: type[C]) -> C:
    columns = Columns(**{role: to_hashable(name) for role, name in record["columns"].items()})
    keys = dict(zip(make_unique_names(columns.scores), columns.scores, strict=True))
    if set(record["thresholds"]) != set(keys):
        raise ValueError("its thresholds and its score columns name different models")
    validation, rule_record, band = record["validation"], record["rule"], None
    if rule_record.get("name") == "ReviewBand":
        rules: dict[str, Any] = {
            side: _decode_rule(rule_record[side]) for side in ("lower", "upper")
        }
        upper = {
            key: _decode_threshold(record["upper_thresholds"][name]) for name, key in keys.items()
        }
        rule_record, band = rule_record["lower"], UpperSelection(ReviewBand(**rules).upper, upper)
    rule = _decode_rule(rule_record)
    thresholds: dict[Hashable, float] = {}
    choices: dict[Hashable, Choice] = {}
    summaries: dict[Hashable, ValidationSummary] = {}
    for name, key in keys.items():
        model_record = validation["models"][name]
        counts = Confusion(**{cell: model_record[cell] for cell in ("tp", "fn", "fp", "tn")})
        cost = validate_non_negative(model_record["cost"], "cost") if has_row_costs(rule) else None
        thresholds[key] = _decode_threshold(record["thresholds"][name])
        require(not band or band.thresholds[key] >= thresholds[key], "its two thresholds cross")
        choices[key] = Choice(get_cut(counts), np.array([thresholds[key]]), rule, cost)
        summaries[key] = ValidationSummary(
            **_validate_counts(
                {
                    f.name: model_record[f.name]
                    for f in fields(ValidationSummary)
                    if f.name in model_record
                }
            )
        )
    return policy_type(
        thresholds=thresholds,
        best_model=keys[record["best_model"]],
        tied_models=tuple(keys[name] for name in record["tied_models"]),
        decisions=tuple(keys[name] for name in record["decisions"]),
        validation=choices,
        cases=Cases(**_validate_counts(validation["cases"])),
        columns=columns,
        outcome=validate_outcome(record["outcome"]),
        _record=ValidationRecord(
            among_candidates=bool(record["among_candidates"]),
            summaries=summaries,
            sites={
                name: SiteSummary(**_validate_counts(site), is_small=False)
                for name, site in validation["sites"].items()
            },
            effective_cases=validate_non_negative(validation["effective_cases"], "effective_cases"),
            cache=None,
            band=band,
        ),
    )


def _validate_counts(record: dict[str, Any]) -> dict[str, Any]:
    """The same record, once it is known to hold only counts."""
    for name, value in record.items():
        if isinstance(value, dict):
            _validate_counts(value)
        elif value is not None or name != "patients":
            validate_non_negative(value, name)
    return record


def _decode_threshold(value: object) -> float:
    if value is None or value == "-inf":
        return math.inf if value is None else -math.inf
    threshold = validate_float(value, "a threshold")
    if math.isnan(threshold):
        raise ValueError("a threshold is NaN")
    return threshold


def _decode_rule(record: dict[str, Any]) -> AnyRule:
    if "name" not in record:
        return UnsavedFunction(str(record["description"]))
    if record["name"] == "Within":
        parts: list[Any] = [*map(_decode_rule, [record["rule"], *record["limits"]])]
        return Within(parts[0], tuple(parts[1:]))
    rule_type = _find_rule_type(record["name"])
    if rule_type is None:
        raise ValueError(f"this release has no rule {record['name']!r}")
    return rule_type(
        **{key: value for key, value in record.items() if key not in ("name", "description")}
    )


def _find_rule_type(name: str) -> type[Rule] | None:
    rule_type = getattr(sys.modules[Rule.__module__], name, None)
    is_rule = isinstance(rule_type, type) and issubclass(rule_type, Rule)
    return rule_type if is_rule and rule_type is not Rule else None


def to_json_name(name: object, role: str) -> object:
    """A column's name or a label, as a JSON value that reads back equal."""
    if isinstance(name, tuple):
        return [to_json_name(part, role) for part in name]
    name = name.item() if isinstance(name, np.generic) else name
    if name is None or isinstance(name, str | int | float):
        return name
    raise TypeError(
        f"a policy with {role}={name!r} cannot be saved. Use text or a number for that name."
    )
