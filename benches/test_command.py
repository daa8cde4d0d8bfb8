"""The command line, as whole processes."""

import compileall
import subprocess
import sys
import tempfile
from functools import cache, partial
from pathlib import Path

import numpy as np
import polars as pl
import seuil
from harness import BenchmarkCase, make_test, make_workload

SCRIPT = """
import sys, pandas as pd
from sklearn.metrics import auc, confusion_matrix_at_thresholds
path = sys.argv[1]
kind = path.split(".")[-1]
frame = pd.read_json(path, lines=True) if kind == "jsonl" else getattr(pd, "read_" + kind)(path)
tn, fp, fn, tp, thresholds = confusion_matrix_at_thresholds(frame.label, frame.score)
print(thresholds[(10 * fn + fp).argmin()], auc(fp / fp[-1], tp / tp[-1]))
"""


@cache
def get_directory():
    # Compile to bytecode as an installer does; an editable install may never have been compiled.
    compileall.compile_dir(Path(seuil.__file__).parent, quiet=1)
    return tempfile.TemporaryDirectory()


@cache
def write_table_file(kind, rows):
    y, score = make_workload("typical", rows, np.float64)
    frame, path = (
        pl.DataFrame({"label": y * 1, "score": score}),
        Path(get_directory().name, f"{rows}.{kind}"),
    )
    writers = {"csv": frame.write_csv, "jsonl": frame.write_ndjson, "json": frame.write_json}
    (writers.get(kind) or frame.to_pandas().to_parquet)(path)
    return (path,)


def run_python(*arguments):
    subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL)


def run_sweep(path):
    run_python("-m", "seuil", "sweep", path, "--fn-cost", "10", "--fp-cost", "1", "--json")


SIZES = [
    ("parquet", 10**7, 8),
    ("csv", 10**7, 4),
    ("csv", 10**6, 2),
    ("jsonl", 10**6, 2),
    ("json", 10**6, 2),
    ("csv", 1000, 2),
]
test_command = make_test(
    [
        BenchmarkCase(
            f"seuil sweep, {rows:,} rows of {kind}",
            partial(write_table_file, kind, rows),
            run_sweep,
            {"pandas and scikit-learn": (partial(run_python, "-c", SCRIPT), target)},
        )
        for kind, rows, target in SIZES
    ]
    + [
        BenchmarkCase(
            "seuil --help",
            tuple,
            partial(run_python, "-m", "seuil", "--help"),
            {"import numpy": (partial(run_python, "-c", "import numpy"), 0.5)},
        )
    ]
)
