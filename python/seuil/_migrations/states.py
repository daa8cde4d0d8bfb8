"""Converting the pickled attributes of releases 0.1.0 and 0.2.0 to version 1 of the records.

This module knows tags, field names and the public API, but no internal class.
"""

from collections.abc import Callable
from dataclasses import fields, replace
from importlib import import_module
from types import SimpleNamespace
from typing import Any, Self

import numpy as np

from seuil import _core
from seuil._typing import Array, Dtype
from seuil._utils.records import InternalRecord, get_record, get_record_type, get_tag
from seuil._utils.versioned_json import to_json_value

type _State = dict[str, Any]

#: The tag that replaces each internal class that is still needed.
_TAGS = {
    "Basis": "validation summary",
    "Keys": "factorization",
    "LabelPair": "label pair",
    "Memory": "validation cache",
    "Probabilities": "calibration statistics",
    "Ranking": "statistics",
    "Rows": "samples",
    "Seen": "dataset fingerprint",
    "Settings": "settings",
    "Site": "site summary",
    "SiteAlone": "site baseline",
    "Split": "dataset",
    "Tally": "metric state",
    "Words": "class names",
    "_Described": "unsaved function",
}
#: Internal classes whose contents are either dropped or read by a function below.
_OBSOLETE_OBJECTS = "Block Measured OperatingPoint Pile _Bins"
_OBSOLETE_TUPLES = (
    "ClassSize Cohort Fit Interior Patients Proportion Ranked Review Sizes Variances _Spread"
)
#: By tag, the old and the current name of each field that is kept.
_FIELDS = {
    "calibration statistics": {"ranking": "statistics", "curve": "curve"},
    "settings": {"level": "confidence_level", "words": "class_names", "models": "model_count"},
    "site baseline": {"rows": "samples", "keys": "sites", "level": "confidence_level"},
    "statistics": {"rows": "samples"},
    "validation cache": {"seen": "fingerprint"},
}


class _ObsoleteTuple(tuple[Any, ...]):
    """Holds the items of a named tuple whose class no longer exists."""

    def __new__(cls, *items: object) -> Self:
        return super().__new__(cls, items)


class _ObsoleteObject:
    """Holds the attributes of an object whose class no longer exists."""

    @staticmethod
    def _of_columns(columns: object, dtype: object, labels: object) -> object:
        """Release 0.2.0 pickled a block of sweeps as a call of this."""
        return _make_block(columns, dtype, labels)


class StoredFigures(SimpleNamespace, InternalRecord, tag="figures of release 0.1.0"):
    """An evaluation of release 0.1.0, which holds its figures under their names but no rows."""

    __reduce__ = InternalRecord.__reduce__

    def _export_fields(self) -> _State:
        return dict(vars(self))

    def to_dict(self) -> _State:
        """Returns everything but the sweeps, as strict JSON."""
        values = {name: value for name, value in vars(self).items() if not name.endswith("_curve")}
        return dict(
            to_json_value({**values, "rule": repr(self.rule)} if "rule" in values else values)
        )


def find_old_class(name: str) -> object:
    if name in _TAGS:
        return get_record_type(_TAGS[name])
    if name in _OBSOLETE_OBJECTS.split():
        return _ObsoleteObject
    if name in _OBSOLETE_TUPLES.split():
        return _ObsoleteTuple
    if name in ("Comparison", "Evaluation", "Stored"):
        return StoredFigures
    return getattr(import_module("seuil"), "Sweeps" if name == "_GroupSweeps" else name)


def migrate_state(record_type: type, state: Any) -> _State:
    """Returns the current fields for the `state` of an object of `record_type`."""
    for name in (get_tag(record_type), *(base.__name__ for base in record_type.__mro__)):
        if name in _FIELDS:
            names = {item.name for item in fields(record_type)}
            renamed = {_FIELDS[name].get(key, key): value for key, value in state.items()}
            return {key: value for key, value in renamed.items() if key in names}
        if name in _MIGRATIONS:
            return _MIGRATIONS[name](state)
    return dict(state)


def migrate_classifier(state: _State) -> _State:
    """Release 0.2.0 had no `random_state`."""
    return {"random_state": None} | state


def migrate_torch_metric(state: _State, wrap_state: Callable[[Any], object]) -> _State:
    """Release 0.2.0 kept the counts outside the registered state."""
    if (old := state.pop("_tally", None)) is not None:
        state |= {"_columns": old.columns, "counts": [wrap_state(old)]}
        state["_defaults"]["counts"] = []
        state["_reductions"]["counts"] = import_module("torchmetrics.utilities.data").dim_zero_cat
    return state


def make_arrays(thresholds: Array, tp: Array, fp: Array, dtype: Dtype) -> _State:
    """Returns the arrays of format 1."""
    columns = {"thresholds": thresholds.astype(dtype), "tp": tp, "fp": fp}
    return {"format": np.array(""), "version": np.array(1), **columns}


def _build(tag: str, **values: object) -> Any:
    return get_record_type(tag).from_state({"record_version": 1, **values})


def _make_block(columns: Any, dtype: object, labels: object) -> object:
    """`columns` are the thresholds, tp and fp end to end, and the starts of the later tables."""
    *arrays, starts = columns
    tables = _core.Tables(*(np.require(a, requirements=["C", "A"]) for a in arrays), starts)  # type: ignore[call-arg]
    block_type: Any = get_record_type("sweep block")
    return block_type(tables, dtype, labels)


def _get_public(state: _State) -> _State:
    return {name: value for name, value in state.items() if name[0] != "_"}


def _migrate_samples(state: tuple[Any, ...]) -> _State:
    positive, scores, weights, dtype, codes = state
    clusters = (
        None if codes is None else _build("clusters", codes=codes, count=int(codes.max()) + 1)
    )
    return {
        "positive": positive,
        "scores": scores,
        "weights": weights,
        "dtype": dtype,
        "clusters": clusters,
    }


def _migrate_sweeps(state: _State) -> _State:
    """Release 0.1.0 kept a dict of sweeps, or their columns end to end."""
    if "_sweeps" in state:
        return {"record_state": get_record(import_module("seuil").Sweeps(state["_sweeps"]))}
    if "_bounds" in state:
        columns = (*state["_table"], state["_bounds"][1:-1].tolist())
        labels = _build("label pair", positive=None, negative=None)
        sweeps = import_module("seuil").sweep([], [])
        state["_keys"] = get_record(
            import_module("seuil").Sweeps(dict.fromkeys(state["_names"], sweeps))
        ).keys
        state["_blocks"] = [_make_block(columns, state["_dtype"], labels)]
    return {
        "record_state": _build(
            "sweeps", blocks=state["_blocks"], order=state["_order"], keys=state["_keys"]
        )
    }


def _migrate_accumulator(state: _State) -> _State:
    """Release 0.1.0 kept a list of sweeps, or the counts at its thresholds."""
    thresholds, counts, labels = state["_thresholds"], state["_counted"], state["_labels"]
    if is_binned := len(thresholds) > 0:
        thresholds = np.union1d(thresholds, [-np.inf, np.inf])[::-1].copy()
    else:
        counts = import_module("seuil").merge(counts.sweeps)
        thresholds = counts.thresholds.astype(np.promote_types(counts.thresholds.dtype, np.float32))
    if isinstance(labels.positive, np.floating) and labels.negative is not None:
        # Only the negative label was widened to a Python float.
        labels = replace(labels, negative=type(labels.positive)(labels.negative))
    arrays = make_arrays(thresholds, counts.tp, counts.fp, thresholds.dtype) | {
        "version": np.array(2),
        "precision": np.array(np.dtype(state["_dtype"]).name),
        "labels": np.array(labels.to_json()),
        "lengths": np.array([len(thresholds)]),
        "columns": 0,
        "binned": is_binned,
        "empty": state["_dtype"] is None,
    }
    return {"arrays": arrays, "pos_label": state["_pos_label"]}


def _migrate_policy(state: _State) -> _State:
    record = _build(
        "validation record",
        among_candidates=state["_among_candidates"],
        summaries=state["_bases"],
        sites=state["_sites"],
        effective_cases=state["_effective_cases"],
        cache=state["_memory"],
    )
    return _get_public(state) | {"record_state": record}


def _migrate_figures(state: _State) -> _State:
    """Release 0.1.0 kept no rows, and `_to_stored_figures` converts its figures."""
    if "_rows" not in state:
        return state
    values = {
        "statistics": _build("statistics", samples=state["_rows"]),
        "predicted": state["_flagged"],
        "row_costs": state["_costs"],
        "settings": state["_settings"],
    }
    if "_split" not in state:
        return _get_public(state) | {"record_state": _build("predictions", **values)}
    values |= {
        "dataset": state["_split"],
        "columns": state["_columns"],
        "policy": state["_policy"],
        "site_baseline": state["_site"],
    }
    return _get_public(state) | {"record_state": _build("model predictions", **values)}


def _migrate_calibration(state: _State) -> _State:
    if "_source" not in state:
        return state
    return _get_public(state) | {
        "record_state": replace(state["_source"], confidence_level=state["_level"])
    }


def _migrate_evaluation(state: _State) -> _State:
    values = _get_public(state)
    if "_review" in state:
        findings, skipped = state["_review"]
        values["diagnostics"] = _build("diagnostics", findings=findings, skipped=skipped)
    record = _build("evaluation", **values)
    return {n: values[n] for n in ("models", "best_model", "policy")} | {"record_state": record}


def _migrate_stored_figures(state: _State) -> _State:
    values: _State = _to_stored_figures(state)
    if "best_model" in state:
        values["rule"] = values["models"][state["best_model"]].validation.rule
    return values


def _to_stored_figures(value: Any) -> Any:
    """Replaces the objects that now compute some of their figures from the rows."""
    if isinstance(value, dict):
        return {key: _to_stored_figures(item) for key, item in value.items()}
    needs_rows = type(value).__name__ in ("ModelResult", "Figures", "SiteCheck", "Calibration")
    return StoredFigures(**_to_stored_figures(vars(value))) if needs_rows else value


#: By tag or by public class.
_MIGRATIONS: dict[str | None, Callable[[Any], _State]] = {
    "factorization": lambda state: dict(zip(("codes", "values"), state, strict=True)),
    "figures of release 0.1.0": _migrate_stored_figures,
    "samples": _migrate_samples,
    "Accumulator": _migrate_accumulator,
    "Calibration": _migrate_calibration,
    "Choice": lambda state: dict(
        zip(("cells", "ties", "rule", "cost"), (*state, None), strict=False)
    ),
    "Confusion": lambda cells: {"cells": cells},
    "Evaluation": _migrate_evaluation,
    "Figures": _migrate_figures,
    "Mistakes": lambda state: (
        _get_public(state) | {"record_state": (state["_title"], state["_columns"])}
    ),
    "Policy": _migrate_policy,
    "Sweeps": _migrate_sweeps,
}
