"""The definition of every count and choice, in plain Python.

It is slow on purpose: each cut is counted with a loop, in exact fractions, and nothing is shared
with the kernel. The property tests compare the kernel with it. It does not check its input.
"""

import math
import statistics
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import count, pairwise
from typing import Any

Number = int | float | Fraction


@dataclass(frozen=True)
class Cut:
    """The exact counts at one threshold."""

    threshold: float
    tp: Fraction
    fp: Fraction
    fn: Fraction
    tn: Fraction


#: Ranks a cut, the higher the better, or returns None to rule it out.
Rule = Callable[[Cut], Any]


def confusion_at(
    y_true: Sequence[Any],
    y_score: Sequence[float],
    threshold: float,
    sample_weight: Sequence[Number] | None = None,
) -> Cut:
    """Counts the rows one by one. A true label is positive."""
    tp = fp = fn = tn = Fraction(0)
    for label, score, weight in _zip_rows(y_true, y_score, sample_weight):
        if label and score >= threshold:
            tp += weight
        elif label:
            fn += weight
        elif score >= threshold:
            fp += weight
        else:
            tn += weight
    return Cut(threshold, tp, fp, fn, tn)


def sweep(
    y_true: Sequence[Any], y_score: Sequence[float], sample_weight: Sequence[Number] | None = None
) -> list[Cut]:
    """The cut that flags no row, then a cut at each distinct score, descending."""
    scores = {score for _, score, _ in _zip_rows(y_true, y_score, sample_weight)}
    thresholds = [math.inf, *sorted(scores, reverse=True)]
    return [confusion_at(y_true, y_score, threshold, sample_weight) for threshold in thresholds]


def kept(column: Sequence[Any], where: Sequence[bool]) -> list[Any]:
    """The values of `column` for which `where` is true."""
    return [value for value, is_included in zip(column, where, strict=True) if is_included]


def from_counts(
    scores: Sequence[float], positives: Sequence[Number], negatives: Sequence[Number]
) -> list[Cut]:
    """The sweep of rows with the counts `positives` and `negatives` at each score."""
    labels = [True] * len(scores) + [False] * len(scores)
    return sweep(labels, [*scores, *scores], [*positives, *negatives])


def rates(cut: Cut) -> dict[str, float]:
    """Every rate that takes no argument, by its textbook formula."""
    tp, fp, fn, tn = cut.tp, cut.fp, cut.fn, cut.tn
    sensitivity, specificity = _divide(tp, tp + fn), _divide(tn, tn + fp)
    total_count, margins = tp + fp + fn + tn, (tp + fp) * (tp + fn) * (tn + fp) * (tn + fn)
    agreement = tp * tn - fp * fn
    expected_agreement = (tp + fp) * (tp + fn) + (tn + fn) * (tn + fp)
    return {
        "sensitivity": sensitivity,
        "recall": sensitivity,
        "specificity": specificity,
        "ppv": _divide(tp, tp + fp),
        "precision": _divide(tp, tp + fp),
        "npv": _divide(tn, tn + fn),
        "fpr": _divide(fp, fp + tn),
        "fnr": _divide(fn, fn + tp),
        "accuracy": _divide(tp + tn, total_count),
        "balanced_accuracy": (sensitivity + specificity) / 2,
        "f1": _divide(2 * tp, 2 * tp + fp + fn),
        "mcc": math.copysign(math.sqrt(_divide(agreement**2, margins)), 1 if agreement > 0 else -1),
        "youden": sensitivity + specificity - 1,
        "lr_positive": _divide(tp * (fp + tn), fp * (tp + fn)),
        "lr_negative": _divide(fn * (fp + tn), tn * (tp + fn)),
        "diagnostic_odds_ratio": _divide(tp * tn, fp * fn),
        "alarm_rate": _divide(tp + fp, total_count),
        "iou": _divide(tp, tp + fp + fn),
        "lift": _divide(tp * total_count, (tp + fp) * (tp + fn)),
        "kappa": _divide(
            (tp + tn) * total_count - expected_agreement, total_count**2 - expected_agreement
        ),
        "prevalence": _divide(tp + fn, total_count),
    }


def roc_auc(
    y_true: Sequence[Any], y_score: Sequence[float], sample_weight: Sequence[Number] | None = None
) -> float:
    """The probability that a positive outscores a negative, with a tie counting half."""
    rows = _zip_rows(y_true, y_score, sample_weight)
    concordant_weight = pair_weight = Fraction(0)
    for is_positive, positive_score, weight in rows:
        for other_is_positive, negative_score, other_weight in rows:
            if is_positive and not other_is_positive:
                pair_weight += weight * other_weight
                concordant_weight += (
                    weight
                    * other_weight
                    * (
                        (positive_score > negative_score)
                        + Fraction(positive_score == negative_score, 2)
                    )
                )
    return _divide(concordant_weight, pair_weight)


def average_precision(
    y_true: Sequence[Any], y_score: Sequence[float], sample_weight: Sequence[Number] | None = None
) -> float:
    """The mean, over the positives, of the PPV at the cut that first flags each."""
    total = positives = Fraction(0)
    for label, score, weight in _zip_rows(y_true, y_score, sample_weight):
        if label:
            cut = confusion_at(y_true, y_score, score, sample_weight)
            total += weight * cut.tp / (cut.tp + cut.fp)
            positives += weight
    return _divide(total, positives)


def partial_roc_auc(cuts: Sequence[Cut], max_fpr: Number) -> float:
    """The area under the ROC curve up to a false-positive rate, rescaled as McClish does."""
    limit, area = Fraction(max_fpr), Fraction(0)
    for (x0, y0), (x1, y1) in pairwise(_compute_roc_points(cuts)):
        if (width := min(x1, limit) - x0) > 0:
            area += width * (y0 + (y1 - y0) * width / (x1 - x0) / 2)
    return float((1 + (area - limit**2 / 2) / (limit - limit**2 / 2)) / 2)


def eer(cuts: Sequence[Cut]) -> float:
    """The false-positive rate where the ROC curve meets the line on which the errors are equal."""
    for (x0, y0), (x1, y1) in pairwise(_compute_roc_points(cuts)):
        if x0 + y0 <= 1 <= x1 + y1:
            return float(x0 + (x1 - x0) * (1 - x0 - y0) / (x1 + y1 - x0 - y0))
    return math.nan


def hull(cuts: Sequence[Cut]) -> list[Cut]:
    """The first and last cuts, and each that lies above every line from an earlier to a later."""

    def is_above(cut: Cut, a: Cut, b: Cut) -> bool:
        return (cut.tp - a.tp) * (b.fp - a.fp) > (b.tp - a.tp) * (cut.fp - a.fp)

    return [
        cut
        for row, cut in enumerate(cuts)
        if all(is_above(cut, a, b) for a in cuts[:row] for b in cuts[row + 1 :])
    ]


def net_benefit(cut: Cut, risk: Number) -> float:
    """(TP - FP * odds) / all rows, where the odds are `risk / (1 - risk)`."""
    if risk == 1:
        return math.nan
    odds = Fraction(risk) / (1 - Fraction(risk))
    return _divide(cut.tp - odds * cut.fp, cut.tp + cut.fp + cut.fn + cut.tn)


def delong_variance(y_true: Sequence[Any], y_score: Sequence[float]) -> float:
    """The sum, over both classes, of the variance of each row's fraction of concordant pairs,
    divided by the class size."""
    positive_scores = [score for label, score in zip(y_true, y_score, strict=True) if label]
    negative_scores = [score for label, score in zip(y_true, y_score, strict=True) if not label]
    concordance = [
        [
            (positive_score > negative_score) + Fraction(positive_score == negative_score, 2)
            for negative_score in negative_scores
        ]
        for positive_score in positive_scores
    ]
    variance = Fraction(0)
    for pairs in (concordance, list(zip(*concordance, strict=True))):
        fractions = [sum(outcomes, Fraction(0)) / len(outcomes) for outcomes in pairs]
        variance += statistics.variance(fractions) / len(fractions)
    return float(variance)


def guaranteed(cuts: Sequence[Cut], rate: str, target: Number, confidence: Number) -> Cut | None:
    """The highest cut with a guaranteed "sensitivity", or the lowest with such a "specificity".

    A cut has the guarantee if, with a true rate of `target`, the binomial probability of at most
    the cut's error count is at most `1 - confidence`.
    """
    target_rate, significance_level = Fraction(str(target)), 1 - Fraction(str(confidence))
    for cut in cuts if rate == "sensitivity" else reversed(cuts):
        successes, errors = map(
            int, (cut.tp, cut.fn) if rate == "sensitivity" else (cut.tn, cut.fp)
        )
        case_count = successes + errors
        probabilities = (
            math.comb(case_count, e) * (1 - target_rate) ** e * target_rate ** (case_count - e)
            for e in range(errors + 1)
        )
        if sum(probabilities) <= significance_level:
            return cut
    return None


def guaranteed_predictive(
    cuts: Sequence[Cut], rate: str, target: float, confidence: float
) -> list[Cut]:
    """The cuts with a guaranteed "ppv" or "npv", by the fallback procedure.

    The planned numbers of rows grow by 1% from the least that could pass alone, and each tests
    the first cut that predicts so many. Every 24th gets an equal part of `1 - confidence`. A test
    that passes hands its level on to the next.
    """
    ordered = list(cuts if rate == "ppv" else reversed(cuts))
    counts = [(int(c.tp), int(c.fp)) if rate == "ppv" else (int(c.tn), int(c.fn)) for c in ordered]
    row_count, target_rate = sum(counts[-1]), Fraction(str(target))
    first = next(n for n in count(1) if target_rate**n <= 1 - Fraction(str(confidence)))
    ranks = [min(first, row_count)]
    while first * 1.01 ** (len(ranks) - 1) < row_count:
        ranks.append(min(math.ceil(first * 1.01 ** len(ranks)), row_count))
    tested = [next(i for i, pair in enumerate(counts) if sum(pair) >= rank) for rank in ranks]
    starts, level, passing = tested[::24], 0.0, []
    for index in sorted(set(tested)):
        level += (1 - confidence) * starts.count(index) / len(starts)
        trials = sum(counts[index])
        p_value = sum(
            math.comb(trials, e) * (1 - target_rate) ** e * target_rate ** (trials - e)
            for e in range(counts[index][1] + 1)
        )
        if p_value <= level:
            passing.append(ordered[index])
        else:
            level = 0.0
    return passing


def zone_counts(
    y_true: Sequence[Any],
    y_score: Sequence[float],
    lower: float,
    upper: float,
    sample_weight: Sequence[Number] | None = None,
) -> list[list[Fraction]]:
    """The positives and the negatives below `lower`, from there up to `upper`, and from it up."""
    counts = [[Fraction(0), Fraction(0)] for _ in range(3)]
    for label, score, weight in _zip_rows(y_true, y_score, sample_weight):
        counts[0 if score < lower else 1 if score < upper else 2][not label] += weight
    return counts


def best(cuts: Iterable[Cut], rule: Rule) -> list[Cut]:
    """The cuts that tie for best, highest threshold first; none if all are ruled out."""
    ranked = [(rule(cut), cut) for cut in sorted(cuts, key=lambda cut: -cut.threshold)]
    maximum = max((objective for objective, _ in ranked if objective is not None), default=None)
    return [cut for objective, cut in ranked if objective is not None and objective == maximum]


def cost(*, fn: Number, fp: Number, prevalence: Number | None = None) -> Rule:
    """The least cost, with each number read as the decimal that it prints as."""
    fn_cost, fp_cost = Fraction(str(fn)), Fraction(str(fp))
    if prevalence is None:
        return lambda c: -(fn_cost * c.fn + fp_cost * c.fp)
    positive_fraction = Fraction(str(prevalence))
    return lambda c: (
        -(
            fn_cost * positive_fraction * c.fn / (c.tp + c.fn)
            + fp_cost * (1 - positive_fraction) * c.fp / (c.fp + c.tn)
        )
    )


def cost_by_row(
    y_true: Sequence[Any],
    y_score: Sequence[float],
    *,
    fn: Sequence[Number],
    fp: Sequence[Number],
) -> Rule:
    """The least sum of the costs of the rows that are wrong."""
    rows = list(zip(y_true, y_score, fn, fp, strict=True))
    return lambda c: (
        -sum(
            Fraction(fn_cost if label else fp_cost)
            for label, score, fn_cost, fp_cost in rows
            if bool(label) != (score >= c.threshold)
        )
    )


def within(rule: Rule, *limits: Rule) -> Rule:
    """A rule among the cuts that no limit rules out."""
    return lambda c: None if any(limit(c) is None for limit in limits) else rule(c)


def equal_error_rate() -> Rule:
    return lambda c: -abs(c.fp / (c.fp + c.tn) - c.fn / (c.fn + c.tp))


def youden() -> Rule:
    return lambda c: c.tp / (c.tp + c.fn) + c.tn / (c.tn + c.fp)


def f_beta(beta: Number) -> Rule:
    square = Fraction(str(beta)) ** 2
    return lambda c: (1 + square) * c.tp / ((1 + square) * c.tp + square * c.fn + c.fp)


def min_sensitivity(target: float) -> Rule:
    return lambda c: _rank_by_true_negatives(c) if _divide(c.tp, c.tp + c.fn) >= target else None


def min_specificity(target: float) -> Rule:
    return lambda c: _rank_by_true_positives(c) if _divide(c.tn, c.tn + c.fp) >= target else None


def min_ppv(target: float) -> Rule:
    return lambda c: _rank_by_true_positives(c) if _divide(c.tp, c.tp + c.fp) >= target else None


def max_alarm_rate(target: float) -> Rule:
    return lambda c: _rank_by_true_positives(c) if rates(c)["alarm_rate"] <= target else None


def min_npv(target: float) -> Rule:
    return lambda c: _rank_by_true_negatives(c) if _divide(c.tn, c.tn + c.fn) >= target else None


def max_alarms(target: float) -> Rule:
    return lambda c: _rank_by_true_positives(c) if c.tp + c.fp <= target else None


def _rank_by_true_positives(c: Cut) -> tuple[Fraction, ...]:
    """Without positives, the lowest cut ranks first."""
    return (c.tp, c.tn) if c.tp + c.fn else (c.fp,)


def _rank_by_true_negatives(c: Cut) -> tuple[Fraction, ...]:
    """Without negatives, the highest cut ranks first."""
    return (c.tn, c.tp) if c.tn + c.fp else (c.fn,)


def _compute_roc_points(cuts: Sequence[Cut]) -> list[tuple[Fraction, Fraction]]:
    """Each cut's false-positive rate and sensitivity; none without both classes."""
    positives, negatives = cuts[-1].tp, cuts[-1].fp
    return [(c.fp / negatives, c.tp / positives) for c in cuts] if positives and negatives else []


def _zip_rows(
    y_true: Sequence[Any], y_score: Sequence[float], sample_weight: Sequence[Number] | None
) -> list[tuple[bool, float, Fraction]]:
    weights = [1] * len(y_true) if sample_weight is None else sample_weight
    rows = zip(y_true, y_score, weights, strict=True)
    return [(bool(label), score, Fraction(weight)) for label, score, weight in rows if weight]


def _divide(numerator: Fraction, denominator: Fraction) -> float:
    if denominator:
        return float(numerator / denominator)
    return math.inf if numerator else math.nan
