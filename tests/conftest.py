import csv
import json
import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings
from seuil import _core

COMMON_SETTINGS = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("quick", max_examples=100, derandomize=True, **COMMON_SETTINGS)
settings.register_profile("thorough", max_examples=1000, **COMMON_SETTINGS)
settings.load_profile("quick")

BACKENDS = [(cpu, tiny) for cpu in _core.cpus() for tiny in (False, True)]


@pytest.fixture(params=BACKENDS, ids=lambda backend: backend[0] + "-tiny" * backend[1])
def cpu_backend(request):
    """Select each instruction set, with default size thresholds and with `tiny` ones."""
    cpu, tiny = request.param
    _core.tune(cpu=cpu, tiny=tiny)
    yield
    _core.tune()


@pytest.fixture(params=[False, True], ids=["direct", "tiny"])
def tuning_profile(request):
    _core.tune(tiny=request.param)
    yield
    _core.tune()


@pytest.fixture(scope="session")
def real_data():
    """Return a loader for the columns of a prediction file and other tools' reference values."""
    data_directory = os.environ.get("SEUIL_REFERENCE_DATA")
    if not data_directory:
        pytest.skip("SEUIL_REFERENCE_DATA is not set")

    def load_dataset(name):
        expected = json.loads(Path(data_directory, f"{name}.expected.json").read_text())
        with Path(data_directory, f"{name}.csv").open(newline="") as file:
            records = list(csv.DictReader(file))
        parsers = {"label": int, **dict.fromkeys(expected["scores"], float)}
        columns = {
            key: np.array([parsers.get(key, str)(record[key]) for record in records])
            for key in records[0]
        }
        return columns, expected

    return load_dataset
