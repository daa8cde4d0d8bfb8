"""Whether one threshold gives the same rates in all sites, subgroups and folds."""

from dataclasses import replace
from typing import Any, NamedTuple

from seuil._diagnostics.check import Check, CheckResult
from seuil._diagnostics.evidence import (
    CLASS_RATES,
    EffectiveProportion,
    estimate_proportion,
    get_class_size,
    is_large_difference,
)
from seuil._diagnostics.rank_shift import (
    BORDERLINE_P_VALUE,
    MannWhitneyStatistic,
    compute_rank_shift,
)
from seuil._evaluation.dataset import split_samples
from seuil._evaluation.model_metrics import Figures
from seuil._evaluation.model_result import ModelResult
from seuil._inputs.samples import apply_threshold
from seuil._utils.formatting import format_percent
from seuil._utils.records import get_record
from seuil._utils.versioned_json import make_unique_names

# The significance level of each of the two tests, over all models.
_SIGNIFICANCE_LEVEL = 0.012


class _OutlierGroup(NamedTuple):
    """A group whose rate is not that of the others."""

    p_value: float
    value: float
    name: str
    others: float


def _detect_group_differences(model: ModelResult) -> CheckResult:
    """A group's rate is 10 points from the others', or its errors are three times theirs."""
    statements, is_tested = [], False
    for column, groups in model.groups.items():
        phrases = _describe_differences(
            model,
            groups,
            _SIGNIFICANCE_LEVEL / (len(model.groups) * get_record(model).settings.model_count),
        )
        is_tested |= phrases is not None
        if phrases:
            remedy = "" if model.is_decision else ", since one threshold does not serve them alike"
            statements.append(
                f"{model.name} differs by {column}: {'; '.join(phrases)}. Report these groups "
                f"separately{remedy}."
            )
    return statements if is_tested else None


def _detect_fold_differences(model: ModelResult) -> CheckResult:
    """The same for folds, at one threshold, since each fold's own would add to their spread."""
    record = get_record(model)
    assert record.dataset.folds is not None
    pooled = replace(
        record, predicted=apply_threshold(record.samples, model.threshold), row_costs=None
    )
    folds = {
        f"fold {key}": Figures(pooled.take(fold))
        for key, fold in split_samples(record.samples, record.dataset.folds).items()
    }
    phrases = _describe_differences(
        model, folds, _SIGNIFICANCE_LEVEL / (2 * get_record(model).settings.model_count)
    )
    if not phrases:
        return phrases
    condition = "" if model.is_decision else " at the threshold to deploy"
    return [
        f"The folds of {model.name} differ{condition}: {'; '.join(phrases)}. Check that all folds "
        "have like cases and scores on one scale, since every figure pools them."
    ]


def _describe_differences(
    model: ModelResult, groups: dict[Any, Figures], significance_level: float
) -> list[str] | None:
    """For each rate, describes the group that differs most significantly from the others pooled."""
    named = dict(zip(make_unique_names(groups), groups.values(), strict=True))
    phrases, is_tested = [], False
    for rate in CLASS_RATES:
        all_proportions = {
            name: estimate_proportion(figures, rate) for name, figures in named.items()
        }
        proportions = {
            name: proportion for name, proportion in all_proportions.items() if proportion.is_known
        }
        if len(proportions) < 2:
            continue
        is_tested = True
        tests = 1 if len(proportions) == 2 else len(proportions)
        outliers = _find_outlier_groups(model, named, proportions, rate, significance_level / tests)
        if outliers and len(proportions) == 2:
            both = (
                f"{format_percent(proportion.value)} for {name}"
                for name, proportion in proportions.items()
            )
            phrases.append(f"{rate} is {' and '.join(both)}")
        elif outliers:
            _, value, name, others = min(outliers)
            phrases.append(
                f"{rate} is {format_percent(value)} for {name} and {format_percent(others)} for "
                "the others"
            )
    return phrases if is_tested else None


def _find_outlier_groups(
    model: ModelResult,
    groups: dict[str, Figures],
    proportions: dict[str, EffectiveProportion],
    rate: str,
    significance_level: float,
) -> list[_OutlierGroup]:
    # The others are tested by their effective sizes, but described by their weights.
    size = sum(proportion.size for proportion in proportions.values())
    successes = sum(proportion.value * proportion.size for proportion in proportions.values())
    weights = {name: get_class_size(groups[name], rate).weight for name in proportions}
    weight = sum(weights.values())
    weighted_sum = sum(proportion.value * weights[name] for name, proportion in proportions.items())
    outliers = []
    for name, proportion in proportions.items():
        rest = EffectiveProportion(
            _subtract_group(successes, size, proportion.value, proportion.size),
            size - proportion.size,
        )
        others = _subtract_group(weighted_sum, weight, proportion.value, weights[name])
        p_value = proportion.test_difference(rest)
        if p_value >= BORDERLINE_P_VALUE or not is_large_difference(
            proportion.value, others, points=0.1, times=3
        ):
            continue
        change = proportion.value - others
        if p_value < significance_level / 2 or _has_rank_shift(
            model, groups[name], rate, change, significance_level
        ):
            outliers.append(_OutlierGroup(p_value, proportion.value, name, others))
    return outliers


def _subtract_group(successes: float, size: float, value: float, part: float) -> float:
    """A proportion, once a part that has this value is taken out."""
    return min(max((successes - value * part) / (size - part), 0.0), 1.0) if size > part else value


def _has_rank_shift(
    model: ModelResult, group: Figures, rate: str, change: float, significance_level: float
) -> bool:
    """Whether the group's scores have moved in both classes together, and far in this one."""
    same_class, other = (
        _compare_ranks(model, group, name) for name in sorted(CLASS_RATES, key=rate.__ne__)
    )
    if not same_class.explains_rate_change(rate, change):
        return False
    both = same_class.combine(other)
    return both.explains_rate_change(rate, change) and both.p_value < significance_level


def _compare_ranks(model: ModelResult, group: Figures, rate: str) -> MannWhitneyStatistic:
    """Of a group's scores from those of the other groups."""
    part, pooled_size = get_class_size(group, rate), get_class_size(model, rate)
    if not 0 < part.weight < pooled_size.weight or pooled_size.effective < part.effective + 1:
        return MannWhitneyStatistic(0.0, 0.0)
    # A group has no gap from itself, so its gap from the whole is all due to the others.
    shift = compute_rank_shift(model.test_curve, get_record(group).statistics.curve, rate) / (
        1 - part.weight / pooled_size.weight
    )
    return MannWhitneyStatistic.from_sizes(
        shift, pooled_size.effective - part.effective, part.effective
    )


GROUPS_DIFFER = Check(
    "groups_differ", "Groups differ", "differences between groups", _detect_group_differences
)
FOLDS_DIFFER = Check("shift", "Folds differ", "differences between folds", _detect_fold_differences)
