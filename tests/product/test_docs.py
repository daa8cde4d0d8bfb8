"""Every example in the manual and in the docstrings runs, and prints the documented output."""

import ast
import doctest
import importlib
import re
import shlex
from pathlib import Path

import matplotlib
import numpy as np
import pytest
import seuil
from matplotlib import pyplot
from seuil._cli.main import main

ROOT = Path(__file__).parents[2]
# The recipes need other libraries, and have a test file of their own.
PAGES = [ROOT / "README.md", *sorted(set(ROOT.glob("docs/*.md")) - {ROOT / "docs/recipes.md"})]
PACKAGE = Path(seuil.__file__).parent
SOURCES = [path for path in sorted(PACKAGE.rglob("*.py")) if ">>>" in path.read_text("utf-8")]
#: The modules whose examples need an optional dependency.
OPTIONAL_DEPENDENCIES = {"torch": "torchmetrics", "spark.py": "pyspark"}


@pytest.fixture(autouse=True)
def _use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    matplotlib.use("agg")
    yield
    pyplot.close("all")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page_examples_pass_and_links_resolve(page):
    namespace, text = {}, page.read_text("utf-8")
    for language, code in re.findall(r"^```(\w*)\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        if language == "python":
            exec(code, namespace)
        elif language == "pycon":
            example = doctest.DocTestParser().get_doctest(code, namespace, page.name, str(page), 0)
            runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS)
            assert runner.run(example, clear_globs=False).failed == 0
            namespace = example.globs
        elif language == "sh":
            for line in code.replace("\\\n", "").splitlines():
                if line.startswith("seuil "):
                    assert main(shlex.split(line)[1:]) == 0
    for target in re.findall(r"\]\((?!http)([^)#]+)", text):
        assert (page.parent / target).exists(), target


@pytest.mark.parametrize("path", SOURCES, ids=lambda path: str(path.relative_to(PACKAGE)))
def test_docstring_examples_pass(path):
    """Parse the source, since `doctest` skips objects whose `__module__` is `seuil`."""
    name = ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)
    if path.relative_to(PACKAGE).parts[0] in OPTIONAL_DEPENDENCIES:
        pytest.importorskip(OPTIONAL_DEPENDENCIES[path.relative_to(PACKAGE).parts[0]])
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    module = importlib.import_module(name.removesuffix(".__init__"))
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            namespace = {**vars(module), "seuil": seuil, "np": np}
            text, line = ast.get_docstring(node) or "", getattr(node, "lineno", 0)
            runner.run(doctest.DocTestParser().get_doctest(text, namespace, name, str(path), line))
    assert runner.failures == 0
    assert runner.tries == len(re.findall(r"^ *>>> ", path.read_text("utf-8"), re.MULTILINE))


def test_reference_pages_list_every_public_name():
    pages = "api.md", "protocol.md", "policies.md"
    text = "".join((ROOT / "docs" / page).read_text("utf-8") for page in pages)
    names = [*seuil.__all__, *seuil.plot.__all__, *seuil.sklearn.__all__]
    assert [name for name in names if not re.search(rf"\b{name}\b", text)] == []
