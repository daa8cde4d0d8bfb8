"""Collects benchmark results, prints them, and writes them to docs/performance.md."""

from collections import defaultdict

import numpy as np
import page
import pytest

_SECTIONS = defaultdict(page.Section)


def pytest_addoption(parser):
    parser.addoption("--write-page", action="store_true", help="update docs/performance.md")


def pytest_sessionstart():
    # Once glibc has freed an array this large, it keeps smaller ones for reuse. NumPy is then at
    # its fastest, as it is in any long job.
    np.ones(31 << 20, np.uint8)


def pytest_benchmark_update_machine_info(machine_info):
    """Saved runs can be committed, so they omit the host name."""
    del machine_info["node"]


def pytest_benchmark_update_json(output_json):
    """Saved runs omit object addresses and each round's time."""
    for result in output_json["benchmarks"]:
        result["params"] = None
        result["stats"].pop("data", None)


@pytest.fixture
def section(request):
    """The results of one file's regular benchmarks, or of its large ones."""
    name = request.module.__name__.removeprefix("test_")
    return _SECTIONS[f"{name}, large" if request.node.get_closest_marker("large") else name]


@pytest.fixture
def record(section):
    """Takes a row's name, seuil's seconds, and each baseline's seconds and target."""
    return lambda row, seconds, baselines: section.rows[row].append((seconds, baselines))


@pytest.fixture
def figures(section):
    """Output lines for measurements that have no baseline."""
    return section.figures


def pytest_terminal_summary(terminalreporter, exitstatus, config):
    for name, section in _SECTIONS.items():
        terminalreporter.section(name)
        terminalreporter.line(section.to_markdown())
    if config.getoption("--write-page") and exitstatus == 0:
        page.write_page(_SECTIONS)
