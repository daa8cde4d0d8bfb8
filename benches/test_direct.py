"""Functions that build no count table; input containers; scikit-learn's functions."""

from functools import lru_cache, partial

import numpy as np
import numpy_baseline
import pandas as pd
import polars as pl
import polars_ds
import pyarrow as pa
import pytest
import rapidstats
import scors
import seuil
import seuil.sklearn
from harness import DTYPES, BenchmarkCase, describe_data, make_test, make_workload
from sklearn import metrics

pytestmark = pytest.mark.filterwarnings("ignore")
RULE, GRID = seuil.Cost(fn=10, fp=1), seuil.grid(0.01)
find_best_threshold = partial(seuil.best_threshold, rule=RULE)
count_at_threshold, count_at_grid = (partial(seuil.confusion_at, threshold=t) for t in (0.5, GRID))


def run_polars_ds(y, score):
    return pl.DataFrame({"y": y, "s": score}).select(polars_ds.query_roc_auc("y", "s"))


def generate_cases(dtype):
    name, data = describe_data("typical", 10**7, dtype)
    yield BenchmarkCase(
        f"best_threshold, {name}",
        data,
        find_best_threshold,
        {"NumPy": (numpy_baseline.numpy_sweep, 10)},
    )
    for area, numpy in (
        ("roc_auc", numpy_baseline.numpy_auc),
        ("average_precision", numpy_baseline.numpy_average_precision),
    ):
        libraries = {"scors": getattr(scors, area), "rapidstats": getattr(rapidstats.metrics, area)}
        if area == "roc_auc":
            libraries["polars-ds"] = run_polars_ds
        baselines = {"NumPy": (numpy, 4)} | {name: (f, 15) for name, f in libraries.items()}
        yield BenchmarkCase(f"{area}, {name}", data, getattr(seuil, area), baselines)
    for rows in (1000, 10**6, 10**7):
        name, data = describe_data("typical", rows, dtype)
        numpy = partial(numpy_baseline.numpy_confusion, threshold=0.5)
        yield BenchmarkCase(
            f"confusion_at, {name}", data, count_at_threshold, {"NumPy": (numpy, 2)}
        )
        sweep = {"the NumPy sweep": (numpy_baseline.numpy_sweep, 2)}
        yield BenchmarkCase(f"confusion_at 101 thresholds, {name}", data, count_at_grid, sweep)


test_direct = make_test([case for dtype in DTYPES for case in generate_cases(dtype)])

test_sklearn = make_test(
    [
        BenchmarkCase(
            f"{function}, {name}",
            data,
            getattr(seuil.sklearn, function),
            {"scikit-learn": (getattr(metrics, function), 20)},
            row=f"the six `seuil.sklearn` functions, {name}",
        )
        for name, data in (describe_data("typical", rows, np.float64) for rows in (1000, 10**6))
        for function in seuil.sklearn.__all__
        if function.islower()
    ]
)

CONTAINERS = {
    "pandas": lambda y, s: (pd.Series(y), pd.Series(s)),
    "pandas nullable": lambda y, s: (pd.Series(y, dtype="boolean"), pd.Series(s, dtype="Float32")),
    "Polars": lambda y, s: (pl.Series(y), pl.Series(s)),
    "chunked Arrow": lambda *columns: [pa.chunked_array(np.split(c, 100)) for c in columns],
    "int64 labels": lambda y, s: (y.astype(np.int64), s),
    "proba[:, 1]": lambda y, s: (y, np.column_stack([1 - s, s])[:, 1]),
}


@lru_cache(maxsize=1)
def make_containers(kind):
    arrays = make_workload("typical", 10**7, np.float32)
    return CONTAINERS[kind](*arrays), arrays


def numpy_confusion_from_containers(wrapped, _):
    return numpy_baseline.numpy_confusion(*map(np.asarray, wrapped), 0.5)


test_containers = make_test(
    [
        BenchmarkCase(
            f"{name} from {kind}, 10M float32",
            partial(make_containers, kind),
            lambda wrapped, _, job=job: job(*wrapped),
            {
                "contiguous NumPy": (
                    lambda _, arrays, job=job: job(*arrays),
                    None if job is count_at_threshold else 1 / 1.3,
                )
            }
            | (
                {"NumPy from the same": (numpy_confusion_from_containers, 1)}
                if job is count_at_threshold
                else {}
            ),
            row=f"{name} of 10M rows from pandas, Polars, Arrow, int64 labels or `proba[:, 1]`",
        )
        for kind in CONTAINERS
        for name, job in {
            "sweep": seuil.sweep,
            "roc_auc": seuil.roc_auc,
            "best_threshold": find_best_threshold,
            "confusion_at": count_at_threshold,
        }.items()
    ]
)
