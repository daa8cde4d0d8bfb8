"""Every type that the public API returns is exported, and its `__module__` is `seuil`."""

import importlib
import inspect
import operator
import re
from collections.abc import Mapping
from pathlib import Path

import pytest
import seuil
import seuil.sklearn
from cohort import make_cohort
from entry_points import ALL_ENTRY_POINTS


@pytest.mark.parametrize("name", seuil.__all__)
def test_export_reports_seuil_as_its_module(name):
    assert getattr(seuil, name).__module__ == "seuil"


@pytest.mark.parametrize("name", ["Sweeps", "sklearn.ThresholdClassifier"])
def test_inspect_never_returns_unrelated_source_for_a_class_with_a_metaclass(name):
    with pytest.raises(OSError, match="source code not available"):
        inspect.getsource(operator.attrgetter(name)(seuil))


def collect_reachable_types(value, reachable_types):
    """Add to `reachable_types` the seuil types reachable from `value` by public attributes."""
    if isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            collect_reachable_types(item, reachable_types)
    value_type = type(value)
    if value_type.__module__.split(".")[0] == "seuil" and value_type not in reachable_types:
        reachable_types.add(value_type)
        for name in dir(value):
            if not name.startswith("_") and not inspect.isroutine(getattr(value, name)):
                collect_reachable_types(getattr(value, name), reachable_types)


def test_every_returned_type_is_exported():
    validation, test = make_cohort(100, seed=1), make_cohort(100, seed=2)
    y, score, rule = test["label"], test["robust"], seuil.Cost(fn=10, fp=1)
    options = {"scores": ["robust", "shortcut"], "site": "hospital", "prevalence": 0.1}
    result, binned = (
        seuil.evaluate(validation, test, rule=rule, **options),
        seuil.Accumulator([0.5]),
    )
    binned.update(y, score)
    results = [
        result,
        result.findings or seuil.measure(0.5, {"label": [0], "score": [0.2]}).findings,
        binned.result(),
        seuil.bootstrap(y, score, rule, n_resamples=20, rng=0),
        seuil.sweep(y, score).hull(),
        rule.within(seuil.MaxAlarms(5)),
        seuil.sweep_groups(y, score, test["sex"]),
        seuil.sweep_columns(y, {"a": score}),
        seuil.sensitivity_at(y, score, specificity=0.9),
    ]
    reachable_types = set()
    collect_reachable_types(results, reachable_types)
    exported = {getattr(seuil, name) for name in seuil.__all__}
    assert {seuil.Finding, seuil.Policy, seuil.McNemar, seuil.SmoothCurve} <= reachable_types
    assert reachable_types - exported == set()


def test_every_function_with_y_true_is_an_entry_point():
    functions = {name: getattr(seuil, name) for name in seuil.__all__}
    names_with_y_true = {
        name
        for name, function in functions.items()
        if inspect.isfunction(function) and "y_true" in inspect.signature(function).parameters
    }
    assert len(names_with_y_true) > 10
    assert names_with_y_true - set(ALL_ENTRY_POINTS) == set()


@pytest.mark.parametrize(
    "module_name", ["seuil", "seuil.plot", "seuil.sklearn", "seuil.dask", "seuil.polars"]
)
def test_public_signatures_can_be_inspected(module_name):
    """Annotations are evaluated on demand, so one that names a missing import fails only here."""
    module = importlib.import_module(module_name)
    exports = [getattr(module, name) for name in module.__all__]
    methods = [method for export in exports for _, method in inspect.getmembers(export)]
    for function in filter(inspect.isfunction, exports + methods):
        if function.__module__.startswith("seuil"):
            assert isinstance(inspect.signature(function), inspect.Signature)


def test_only_the_command_line_imports_public_names_from_the_package():
    """Such an import would bypass the layers, which import-linter sees only between modules."""
    pattern = re.compile(r"^ *(import seuil$|from seuil import (?!_core|plot))", re.MULTILINE)
    sources = Path(seuil.__file__).parent.rglob("*.py")
    importers = {path.parent.name for path in sources if pattern.search(path.read_text("utf-8"))}
    assert importers == {"_cli"}
