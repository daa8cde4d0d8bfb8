"""`seuil choose`, `seuil measure` and `seuil evaluate`."""

import json
import os
from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from typing import Any

import pyarrow as pa

import seuil
from seuil._cli.files import LABELS_SUFFIX, Files, add_file_context
from seuil._cli.gate import check_exit_conditions
from seuil._cli.options import Options, Output
from seuil._cli.outputs import check_output, write_parquet
from seuil._cli.readers.source import Arrow
from seuil._evaluation.policy_record import replace_columns
from seuil._workflow.evaluation import Evaluation
from seuil._workflow.multilabel_evaluation import MultilabelEvaluation
from seuil._workflow.multilabel_policy import MultilabelPolicy, load_any_policy
from seuil._workflow.policy import Policy

type _AnyPolicy = Policy | MultilabelPolicy
type _Result = Evaluation | MultilabelEvaluation


def run_choose(options: Options) -> Output:
    assert options.rule is not None
    files = Files(options, _list_paths(options))
    check_output(options.out, files.inputs, (".json",))
    (validation,) = files.read_tables()
    with add_file_context(files.paths):
        policy = _choose_policy(_to_columns(validation, files), options, files)
    # The library saw booleans. The policy keeps the label as the file spells it.
    id = tuple(files.id_columns) if len(files.id_columns) > 1 else files.id
    policy = _rename_columns(policy, id=id, pos_label=files.reader.get_pos_label())
    if options.out is not None:
        policy.save(options.out)
    return Output(json.dumps(policy.to_dict(), allow_nan=False) if options.json else repr(policy))


def run_measure(options: Options) -> Output:
    policy = None if options.policy is None else load_any_policy(options.policy)
    validation_options, has_outcome = options, options.outcome is not None
    if policy is not None:
        # The validation file has the policy's columns, whatever those of test are called.
        validation_options = _apply_policy_defaults(
            replace(
                options, score=(), weight=None, site="", patient=_get_extra_patient(options, policy)
            ),
            policy,
        )
        options = _apply_policy_defaults(options, policy)
    files = Files(options, _list_paths(options))
    _check_outputs(options, [*files.inputs, *filter(None, [options.policy])])
    thresholds: Any = _read_thresholds(options) if policy is None else policy
    *validation_tables, test = (
        _to_columns(t, files)
        for t in files.read_tables(validation_options if options.validation else None)
    )
    if policy is not None and validation_tables:
        # The validation table has the label and the id from the flags, and boolean labels.
        label = {} if options.multilabel else {"label": files.label}
        thresholds = _rename_columns(policy, pos_label=None, id=files.id, **label)
    arguments = _get_column_arguments(options, files)
    if isinstance(policy, MultilabelPolicy) and not has_outcome:
        # Each label keeps its own.
        del arguments["outcome"]
    with add_file_context(files.paths):
        result = seuil.measure(
            thresholds,
            test,
            validation=next(iter(validation_tables), None),
            rule=None if policy is not None else options.rule,
            **arguments,
            **options.estimation,
        )
    return _write_outputs(result, options)


def run_evaluate(options: Options) -> Output:
    is_cross_validated = options.fold is not None
    files = Files(options, _list_paths(options))
    _check_outputs(options, files.inputs)
    tables = [
        _to_columns(table, files)
        for table in files.read_tables(None if is_cross_validated else options)
    ]
    arguments: dict[str, Any] = (
        _get_column_arguments(options, files)
        | options.estimation
        | {"rule": options.rule, "candidates": options.candidates}
    )
    with add_file_context(files.paths):
        result: _Result
        if options.multilabel:
            policies = _choose_policy(tables[0], options, files)
            result = seuil.measure(
                policies, tables[1], **_get_column_arguments(options, files), **options.estimation
            )
        elif is_cross_validated:
            result = seuil.cross_evaluate(tables[0], fold=options.fold, **arguments)
        else:
            result = seuil.evaluate(tables[0], tables[1], **arguments)
    return _write_outputs(result, options)


def _choose_policy(table: dict[str, Arrow], options: Options, files: Files) -> _AnyPolicy:
    arguments = {
        "rule": options.rule,
        "candidates": options.candidates,
        **_get_column_arguments(options, files),
    }
    arguments["id"] = files.id if files.id in table else None
    if options.multilabel:
        return seuil.choose_multilabel(table, labels=options.scores_by_label, **arguments)
    return seuil.choose(table, **arguments)


def _rename_columns(policy: _AnyPolicy, **names: object) -> _AnyPolicy:
    if isinstance(policy, Policy):
        return replace_columns(policy, **names)
    return MultilabelPolicy({label: replace_columns(p, **names) for label, p in policy.items()})


def _list_paths(options: Options) -> list[str]:
    return [path for path in (options.validation, options.test) if path is not None]


def _apply_policy_defaults(options: Options, policy: _AnyPolicy) -> Options:
    """Fills in the flags that were left out. An empty name, as in --site '', means none."""
    if isinstance(policy, MultilabelPolicy):
        if options.label or options.score or options.labels:
            raise ValueError(
                "a multilabel policy names its own columns. Leave out --label, --score and "
                "--labels."
            )
        pairs = [(str(p.columns.label), str(s)) for p in policy.values() for s in p.columns.scores]
        first, *others = (_apply_policy_defaults(options, p) for p in policy.values())
        for flag in ("pos_label", "weight", "patient", "site", "id"):
            if any(getattr(other, flag) != getattr(first, flag) for other in others):
                raise ValueError(
                    f"the labels of this policy differ in their {flag}, and the command takes one "
                    "for all. Measure it with seuil.measure in Python."
                )
        rules = [p.rule for p in policy.values()]
        return replace(first, score=(), multilabel=pairs, label_rules=rules)
    columns = policy.columns
    defaults = {
        "label": str(columns.label).removesuffix(LABELS_SUFFIX),
        "pos_label": columns.pos_label,
        "weight": columns.sample_weight,
        "patient": columns.patient,
        "site": columns.site,
        "outcome": policy.outcome,
    }
    flag_values: dict[str, Any] = {
        flag: str(default)
        if (value := getattr(options, flag)) is None and default is not None
        else value or None
        for flag, default in defaults.items()
    }
    id_columns = columns.id if isinstance(columns.id, tuple) else [columns.id]
    return replace(
        options,
        rule=policy.rule,
        score=options.score or [str(name) for name in columns.scores],
        id=options.id or [str(name) for name in id_columns if name is not None],
        **flag_values,
    )


def _get_extra_patient(options: Options, policy: _AnyPolicy) -> str | None:
    """Returns --patient, or None if the policy has a column of patients."""
    first = policy if isinstance(policy, Policy) else next(iter(policy.values()))
    return options.patient if first.columns.patient is None else None


def _read_thresholds(options: Options) -> object:
    upper = options.upper_threshold
    thresholds = [lower if upper is None else (lower, upper) for lower in options.threshold]
    if len(thresholds) == 1:
        return thresholds[0]
    return dict(zip(options.score_columns, thresholds, strict=True))


def _to_columns(table: Arrow, files: Files) -> dict[str, Arrow]:
    columns = {name: table[name] for name in table.column_names}
    return columns | {name: columns[name].cast(pa.bool_()) for name in files.label_columns}


def _get_column_arguments(options: Options, files: Files) -> dict[str, Any]:
    return {
        **({} if options.multilabel else {"label": files.label, "scores": options.score_columns}),
        "pos_label": None,
        "sample_weight": options.weight,
        "id": files.id,
        **{name: getattr(options, name) for name in ("patient", "site", "missing", "outcome")},
    }


def _check_outputs(options: Options, inputs: Sequence[str]) -> None:
    check_output(options.html, inputs)
    check_output(options.table, inputs, (".csv", ".parquet"))
    if options.html is not None:
        if options.table and os.path.realpath(options.html) == os.path.realpath(options.table):
            raise ValueError("--html and --table name the same file. Give each its own.")
        # Fail before reading the files if the `plot` extra is not installed.
        import_module("seuil.plot")


def _write_outputs(result: _Result, options: Options) -> Output:
    with add_file_context(_list_paths(options)):
        check, failure = check_exit_conditions(result, options)
    if options.html is not None and isinstance(result, Evaluation):
        result.to_html(options.html, max_errors=min(options.max_errors, 1000), requirements=check)
    elif options.html is not None:
        result.to_html(options.html, requirements=check)
    if options.table is not None and options.table.lower().endswith(".csv"):
        result.to_csv(options.table)
    elif options.table is not None:
        write_parquet(options.table, result.table())
    if not options.json:
        return Output(
            "\n\n".join(repr(part) for part in (check, result) if part is not None), failure
        )
    record = result.to_dict(max_errors=options.max_errors)
    record |= {} if check is None else {"requirements": check.to_dict()}
    return Output(json.dumps(record, allow_nan=False), failure)
