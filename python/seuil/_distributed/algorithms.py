"""Exact results from a distributed table, on any backend."""

import operator
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from seuil import _core
from seuil._core import Area
from seuil._distributed.map_reduce import MapReduceRunner
from seuil._distributed.range_shuffle import sum_areas_by_range
from seuil._inputs.input_columns import InputColumns
from seuil._inputs.scalars import round_thresholds
from seuil._streaming.merge import merge
from seuil._sweep.confusion import Choice, Confusion, get_totals, make_confusion
from seuil._sweep.count_table import get_scores, get_table
from seuil._sweep.metrics import count_at_thresholds
from seuil._sweep.policy_rules import has_row_costs
from seuil._sweep.rule_compilation import (
    check_required_classes,
    compile_rule,
    compile_selection,
    validate_rule,
)
from seuil._sweep.rule_queries import is_kernel_rule
from seuil._sweep.rules import AnyRule, MinNPV, MinPPV, Rule
from seuil._sweep.selection import compute_limited_metric, select_cut
from seuil._sweep.storage import make_table
from seuil._sweep.sweep import Sweep, sweep_input
from seuil._sweep.sweep_block import SweepBlock
from seuil._typing import Array, ClassTotals

#: The number of distinct scores sampled in a pass. A table with fewer is collected.
SAMPLE_SIZE = 1 << 15
#: The target size of a range. With twice as many rows, Dask pauses a worker that is limited to 1
#: GB. The driver collects up to twice this many rows near an optimum.
RANGE_ROWS = 1 << 20

# A lower bound that exceeds a rate by this much is beyond the kernel's tolerance.
_ABOVE_TOLERANCE = 2e-14
#: Ranges of scores, ascending: the first of each pair is inside, the second is not.
Spans = Array | None


def compute_sweep(runner: MapReduceRunner) -> Sweep:
    shards = runner.run(_sweep_batch, operator.iadd, reduce_on_workers=False) or []
    return merge([Sweep(block.tables.end_to_end, block.dtype, block.labels) for block in shards])


def _sweep_batch(rows: InputColumns) -> list[SweepBlock]:
    """A block's pickle takes under half the bytes of a sweep's."""
    return [SweepBlock.from_sweep(sweep_input(rows))]


def compute_confusion(runner: MapReduceRunner, threshold: ArrayLike) -> Confusion:
    requested = round_thresholds(threshold, np.dtype(np.float64), "threshold")
    counts = runner.run(partial(_count_batch, np.append(requested, -np.inf)), operator.add)
    tp, fp = np.zeros((2, requested.size + 1), np.int64) if counts is None else counts
    totals = tp.item(-1), fp.item(-1)
    return make_confusion(
        tp[:-1].reshape(requested.shape), fp[:-1].reshape(requested.shape), *totals
    )


def compute_area(runner: MapReduceRunner, kind: Area) -> float:
    """Sends each range of scores to one worker, which sums the area over it."""
    sample, totals = _sample_scores(runner, None)
    if len(sample) < SAMPLE_SIZE or runner.first_pass is None:
        return get_table(_sweep_known_scores(runner, sample)).area(kind)
    range_count = min(-(-runner.first_pass.rows // RANGE_ROWS), SAMPLE_SIZE // 4)
    edges = sample[np.arange(1, range_count) * len(sample) // range_count][::-1]
    return kind.combine_sums(sum_areas_by_range(runner, edges, kind, totals), totals)


def compute_best_threshold(runner: MapReduceRunner, rule: AnyRule) -> Choice:
    validate_rule(rule)
    if has_row_costs(rule):
        raise TypeError(
            f"{rule!r} has a cost for each row, which Dask and Spark do not take. Make a column "
            "of each row's cost of an error, and pass it as sample_weight with Cost(fn=1, fp=1)."
        )
    if not is_kernel_rule(rule):
        return compute_sweep(runner).best(rule)
    table, totals = _find_candidate_rows(runner, rule)
    if (
        isinstance(rule, MinPPV | MinNPV)
        and all(totals)
        and not table.best(compile_rule(rule, totals), totals)
    ):
        # The error states the best reachable value, which is among the rows that remain for a bound
        # just above it.
        best_value, best_table = 0.0, table
        while (
            value := np.nanmax(compute_limited_metric(rule, _to_confusion(table, totals)))
        ) > best_value:
            best_value, best_table = value, table
            table, _ = _find_candidate_rows(runner, type(rule)(min(value + _ABOVE_TOLERANCE, 1)))
        table = best_table
    return select_cut(rule, table, runner.dtype, totals)


def _find_candidate_rows(runner: MapReduceRunner, rule: Rule) -> tuple[_core.Table, ClassTotals]:
    """Rows of the table that include every optimum, and the class totals.

    Counts at sampled scores rule out most of the spans between them. The others are sampled in
    turn, until few enough rows are left in them to collect.
    """
    sample, totals = _sample_scores(runner, None)
    if len(sample) < SAMPLE_SIZE or runner.first_pass is None:
        curve = _sweep_known_scores(runner, sample)
        return get_table(curve), get_totals(curve)
    edges, rows_left = np.array([-np.inf, np.inf]), runner.first_pass.rows
    while True:
        edges = np.union1d(edges, sample)[::-1]
        counts, row_counts = runner.run(partial(_count_weights_and_rows, edges), _add_pairs)
        tp, fp = np.maximum.accumulate(counts, axis=1)
        totals = tp.item(-1), fp.item(-1)
        check_required_classes(rule, totals)
        table = _core.Table(edges.copy(), tp, fp)
        open_spans = np.array(table.find_open_spans(compile_selection(rule, totals)), dtype=np.intp)
        spans = np.column_stack([edges[open_spans + 1], edges[open_spans]])[::-1].ravel()
        previous_rows_left, rows_left = (
            rows_left,
            int((row_counts[open_spans + 1] - row_counts[open_spans]).sum()),
        )
        # If a round eliminates nothing, the remaining rows are nearly tied and must be collected.
        if rows_left <= 2 * RANGE_ROWS or (
            rows_left == previous_rows_left and len(edges) > 4 * SAMPLE_SIZE
        ):
            break
        sample, _ = _sample_scores(runner, spans, edges)
        if not len(sample):
            break
    (collected,) = runner.run(partial(_sweep_spans, spans), _add_sweeps)
    # A collected row's counts are those at its span's upper edge, plus the span's rows so far.
    scores = get_scores(collected)[1:].astype(np.float64)
    upper_indices = (-edges).searchsorted(-scores) - 1
    rows_above = get_table(collected).locate(edges[upper_indices])
    collected_counts = [
        c[upper_indices] + (local_counts[1:] - local_counts[rows_above])
        for c, local_counts in ((tp, collected.tp), (fp, collected.fp))
    ]
    negated_thresholds, order = np.unique(-np.concatenate([edges[:-1], scores]), return_index=True)
    tp, fp = (
        np.minimum(np.maximum.accumulate(np.concatenate([c[:-1], local_counts])[order]), c[-1])
        for c, local_counts in zip((tp, fp), collected_counts, strict=True)
    )
    return _core.Table(-negated_thresholds, tp, fp), totals


def _to_confusion(table: _core.Table, totals: ClassTotals) -> Confusion:
    return make_confusion(table.column(True), table.column(False), *totals)


def _sample_scores(
    runner: MapReduceRunner, spans: Spans, excluded_scores: Array | None = None
) -> tuple[Array, ClassTotals]:
    """Returns a sorted sample of the distinct scores in `spans`, without `excluded_scores`, and
    the class totals."""
    sample_and_totals = runner.run(
        partial(_sample_batch, spans, excluded_scores, SAMPLE_SIZE),
        partial(_add_samples, SAMPLE_SIZE),
    )
    return (
        (np.empty(0), (0, 0))
        if sample_and_totals is None
        else (np.sort(sample_and_totals[0]), tuple(sample_and_totals[1].tolist()))
    )


def _sweep_known_scores(runner: MapReduceRunner, scores: Array) -> Sweep:
    """The sweep of a table with these distinct scores and no others."""
    thresholds = np.append(np.inf, scores[::-1])
    counts = compute_confusion(runner, thresholds)
    return Sweep(make_table(thresholds, counts.tp, counts.fp, runner.dtype), runner.dtype)


def _filter_spans(
    spans: Spans, rows: InputColumns, excluded_scores: Array | None = None
) -> InputColumns:
    if spans is None:
        return rows
    samples = rows.validate()
    labels, scores, weights = samples.positive, samples.scores, samples.weights
    indices = (
        np.flatnonzero((scores >= spans[0]) & (scores < spans[-1])) if len(spans) else np.arange(0)
    )
    indices = indices[spans.searchsorted(scores[indices], "right") % 2 == 1]
    if excluded_scores is not None:
        indices = indices[~np.isin(scores[indices], excluded_scores)]
    return InputColumns(
        labels[indices], scores[indices], None if weights is None else weights[indices]
    )


def _sweep_spans(spans: Spans, rows: InputColumns) -> list[Sweep]:
    return [sweep_input(_filter_spans(spans, rows))]


def _add_sweeps(a: list[Sweep], b: list[Sweep]) -> list[Sweep]:
    return [merge(a + b)]


def _count_batch(thresholds: Array, rows: InputColumns) -> Array:
    counts = count_at_thresholds(rows, round_thresholds(thresholds, rows.dtype, "threshold"))
    return np.array([counts.tp, counts.fp])


def _count_weights_and_rows(thresholds: Array, rows: InputColumns) -> tuple[Array, Array]:
    counts = _count_batch(thresholds, rows)
    unweighted = (
        _count_batch(thresholds, InputColumns(rows.validate().positive, rows.validate().scores))
        if rows.is_weighted
        else counts
    )
    return counts, unweighted.sum(axis=0)


def _add_pairs(a: tuple[Array, Array], b: tuple[Array, Array]) -> tuple[Array, Array]:
    return a[0] + b[0], a[1] + b[1]


def _sample_batch(
    spans: Spans, excluded_scores: Array | None, size: int, rows: InputColumns
) -> tuple[Array, Array]:
    totals = np.array(rows.count_classes())
    return _filter_spans(spans, rows, excluded_scores).run(
        _core.Rows.sketch_partition, size
    ).sample, totals


def _add_samples(size: int, a: tuple[Array, Array], b: tuple[Array, Array]) -> tuple[Array, Array]:
    pooled = np.concatenate([a[0], b[0]])
    return InputColumns(np.zeros(len(pooled), bool), pooled).run(
        _core.Rows.sketch_partition, size
    ).sample, a[1] + b[1]
