"""`seuil sweep`: the best threshold for rows that are read in batches."""

import json
from dataclasses import dataclass
from typing import Any, cast

import pyarrow as pa

import seuil
from seuil._cli.files import Files, add_file_context
from seuil._cli.grouped_sweep import compute_group_table, format_group_table, read_group_keys
from seuil._cli.options import Options, Output
from seuil._cli.outputs import TABLE_SUFFIXES, check_output, write_columns
from seuil._cli.readers.join import concatenate_batches, describe_no_rows
from seuil._cli.readers.source import Arrow
from seuil._evaluation.missing_labels import check_missing_labels
from seuil._sweep.confusion import BASIC_RATES, compute_total_cost, get_totals, make_confusion
from seuil._sweep.policy_rules import get_cost_columns, get_cost_rule, get_lower_rule
from seuil._sweep.rule_compilation import replace_costs
from seuil._sweep.rules import AnyRule
from seuil._typing import Array
from seuil._utils.formatting import format_count, format_decimal, format_exact_percent
from seuil._utils.text_table import TextTable
from seuil._utils.versioned_json import to_json_value

_CAUTION = (
    "These estimates come from the rows that chose the threshold, so they are optimistic.\n"
    "To measure it on other rows, use seuil evaluate, or seuil choose and seuil measure."
)


@dataclass(frozen=True)
class _PooledRows:
    #: A `Sweeps` with --by, and otherwise a `Sweep`.
    curve: Any
    row_count: int
    excluded_count: int
    #: The rows themselves, if the rule has per-row costs.
    retained: list[dict[str, Arrow]]


def run_sweep(options: Options) -> Output:
    return Output(_sweep_files(options))


def _sweep_files(options: Options) -> str:
    if options.id and not options.labels:
        raise ValueError("in sweep, --id goes with --labels.")
    files, rule = Files(options, options.files), get_lower_rule(options.rule)
    assert rule is not None
    if options.by and get_cost_columns(rule):
        raise ValueError("with --by, each cost must be a number. Pass each row's cost as --weight.")
    check_output(options.out, files.inputs, TABLE_SUFFIXES)
    pooled = _pool_files(options, files)
    curve = pooled.curve
    with add_file_context(files.paths):
        if not pooled.row_count:
            problem = "there are no rows with a label and a score."
            raise ValueError(
                problem if pooled.excluded_count else describe_no_rows(files.requested.filters)
            )
        if options.by:
            return _report_groups(compute_group_table(curve, options, rule), options, pooled)
        choice = _select_threshold(options, rule, files, pooled)
    cost_rule = get_cost_rule(rule)
    if options.out is not None:
        cuts = curve.to_dict(*BASIC_RATES)
        if cost_rule is not None and not get_cost_columns(rule):
            cuts["cost"] = compute_total_cost(
                make_confusion(curve.tp, curve.fp, *get_totals(curve)), cost_rule
            )
        write_columns(options.out, cuts)
    cost = None if cost_rule is None else choice.cost()
    auc, average_precision = curve.roc_auc(), curve.average_precision()
    if options.json:
        record = {
            **{name: getattr(choice, name) for name in ("threshold", "tp", "fp", "fn", "tn")},
            "cost": cost,
            **{name: getattr(choice, name) for name in BASIC_RATES},
            "roc_auc": auc,
            "average_precision": average_precision,
            "ties": choice.ties,
        }
        return _format_json(record, options, pooled)
    header = ["rows", "positives", "negatives", "ROC AUC", "average precision"]
    counts = map(format_count, (pooled.row_count, curve.positives, curve.negatives))
    lines = [
        TextTable(
            "",
            header,
            [[*counts, format_decimal(auc), format_decimal(average_precision)]],
            has_row_labels=False,
        ).to_text()
    ]
    lines += [*_describe_exclusions(pooled), "", repr(choice)]
    if cost_rule is not None:
        prevalence_text = (
            cost_rule.prevalence
            and f" of 1,000 cases at a prevalence of {format_exact_percent(cost_rule.prevalence)}"
        )
        lines.append(
            f"Cost{prevalence_text or ''} at this threshold: {format_count(choice.cost())}"
        )
    return "\n".join([*lines, "", _CAUTION])


def _report_groups(table: dict[str, Array], options: Options, pooled: _PooledRows) -> str:
    if options.out is not None:
        write_columns(options.out, table)
    if options.json:
        columns = (column.tolist() for column in table.values())
        groups = [dict(zip(table, row, strict=True)) for row in zip(*columns, strict=True)]
        return _format_json({"groups": groups}, options, pooled)
    return "\n".join(
        [format_group_table(table, options.by), *_describe_exclusions(pooled), "", _CAUTION]
    )


def _format_json(record: dict[str, Any], options: Options, pooled: _PooledRows) -> str:
    counts = {"rows": pooled.row_count, "excluded": pooled.excluded_count}
    fields = {**record, "rule": repr(options.rule), **counts, "version": seuil.__version__}
    return json.dumps(to_json_value(fields), allow_nan=False)


def _describe_exclusions(pooled: _PooledRows) -> list[str]:
    line = f"Rows left out for a missing label or score: {format_count(pooled.excluded_count)}"
    return [line] * bool(pooled.excluded_count)


def _select_threshold(
    options: Options, rule: AnyRule, files: Files, pooled: _PooledRows
) -> seuil.Choice:
    if not pooled.retained:
        return cast("seuil.Sweep", pooled.curve).best(rule, options.candidates)
    rows = concatenate_batches(pooled.retained)
    columns = {name: rows[name] for name in rows.column_names}
    return seuil.best_threshold(
        columns[files.label],
        columns[options.score_columns[0]],
        replace_costs(rule, **{k: columns[name] for k, name in get_cost_columns(rule).items()}),
        columns.get(options.weight or ""),
        candidates=options.candidates,
    )


def _pool_files(options: Options, files: Files) -> _PooledRows:
    """The sweep of all the files."""
    labelled, availability = seuil.Accumulator(), seuil.Accumulator()
    (score,) = options.score_columns
    row_count = excluded_count = 0
    retained = []
    for batch in files.iter_batches():
        if options.missing == "exclude":
            scored = pa.table(batch).filter(batch[score].is_valid())
            availability.update(scored[files.label].is_valid(), scored[score])
            complete = scored.filter(scored[files.label].is_valid())
            excluded_count += len(batch[score]) - len(complete)
            batch = {name: complete[name] for name in batch}
        keys, weights = read_group_keys(batch, options.by), batch.get(options.weight or "")
        labelled.update(batch[files.label], batch[score], weights, by=keys)
        row_count += len(batch[score])
        if get_cost_columns(options.rule):
            retained.append(batch | {files.label: batch[files.label].cast(pa.bool_())})
    curve: Any = labelled.result()
    if excluded_count:
        with add_file_context(files.paths):
            pooled = seuil.merge(curve.values()) if isinstance(curve, seuil.Sweeps) else curve
            check_missing_labels(pooled, availability.result(), repr(score))
    return _PooledRows(curve, row_count, excluded_count, retained)
