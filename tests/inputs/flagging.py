"""Every API that returns the true positive count at one threshold."""

import seuil


def _count_with_accumulator(y, score, threshold, thresholds=None):
    accumulator = seuil.Accumulator(thresholds)
    accumulator.update(y[:2], score[:2])
    accumulator.update(y[2:], score[2:])
    return accumulator.result().at(threshold).tp


def _count_with_merge(y, score, threshold):
    shards = [seuil.sweep(y[:2], score[:2]), seuil.sweep(y[2:], score[2:])]
    return seuil.merge(shards).at(threshold).tp


TRUE_POSITIVE_COUNTERS = {
    "sweep": lambda y, s, t: seuil.sweep(y, s).at(t).tp,
    "confusion_at": lambda y, s, t: seuil.confusion_at(y, s, t).tp,
    "confusion_at many": lambda y, s, t: seuil.confusion_at(y, s, [t]).tp[0],
    "candidates": lambda y, s, t: seuil.best_threshold(y, s, seuil.Youden(), candidates=[t]).tp,
    "sweep_groups": lambda y, s, t: seuil.sweep_groups(y, s, [0] * len(y)).at(t)[0].tp,
    "sweep_columns": lambda y, s, t: seuil.sweep_columns(y, s[:, None]).at(t)[0].tp,
    "merge": _count_with_merge,
    "Accumulator": _count_with_accumulator,
    "binned Accumulator": lambda y, s, t: _count_with_accumulator(y, s, t, [t]),
    "bootstrap": lambda y, s, t: (
        sum(y) * seuil.bootstrap(y, s, "sensitivity", threshold=t, n_resamples=100, rng=0).value
    ),
}
