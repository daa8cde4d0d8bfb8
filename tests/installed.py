"""Run by `make test-wheel`, outside the checkout, with only the wheel and its dependencies."""

import subprocess
import sys
from importlib import resources
from pathlib import Path

import numpy as np
import seuil

assert Path(sys.prefix) in Path(seuil.__file__).parents
source_directory = Path(__file__).parents[1] / "python" / "seuil"
for path in source_directory.rglob("*.*"):
    if path.suffix not in (".pyc", ".so", ".pyd"):
        assert resources.files("seuil").joinpath(path.relative_to(source_directory)).is_file(), path

y, score = [1, 1, 1, 1, 1, 0, 0, 0], [0.90, 0.80, 0.65, 0.55, 0.35, 0.60, 0.40, 0.10]
rule = seuil.Cost(fn=10, fp=1)
curve = seuil.sweep(np.tile(y, 100_000), np.tile(score, 100_000))
assert curve.best(rule).threshold == 0.35
assert curve.cost(fn=10, fp=1).min() == 200_000
validation, test = {"label": y, "score": score}, {"label": y[::-1], "score": score[::-1]}
assert seuil.evaluate(validation, test, rule=rule).models["score"].auc.value == 0.8
command = Path(sys.executable).with_name("seuil")
assert seuil.__version__ in subprocess.check_output([command, "--version"], text=True)
print(f"seuil {seuil.__version__} works on Python {sys.version.split()[0]}, NumPy {np.__version__}")
