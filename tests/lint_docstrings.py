"""Run by `make lint`: validate the docstrings of the `seuil`, `plot` and `sklearn` exports.

`help()` must document each export fully. Linters skip the private modules that define them, so
this script passes the objects to numpydoc.
"""

import inspect
import sys
import tomllib
from functools import cached_property
from pathlib import Path

import seuil
import seuil.plot
import seuil.sklearn
from numpydoc.validate import validate

PROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))
CHECKS = set(PROJECT["tool"]["numpydoc_validation"]["checks"])
DOCSTRING_EXISTS_CHECK = {"GL08"}


def iter_exports():
    """Yield each public name with the numpydoc checks that it must pass."""
    for module in (seuil, seuil.plot, seuil.sklearn):
        for name in module.__all__:
            obj, name = getattr(module, name), f"{module.__name__}.{name}"
            if inspect.isfunction(obj):
                yield name, CHECKS | {"EX01"}
            elif inspect.isclass(obj):
                # A result class documents attributes instead of constructor parameters.
                is_result = "Attributes\n" in (obj.__doc__ or "")
                yield name, CHECKS - {"PR01"} if is_result else CHECKS
                yield from iter_members(name, obj)


def iter_members(name, cls):
    for member_name, obj in inspect.getmembers(cls):
        function = obj.fget if isinstance(obj, property) else obj
        function = obj.func if isinstance(obj, cached_property) else function
        is_seuil_member = (getattr(function, "__module__", None) or "").startswith("seuil")
        if inspect.isroutine(function) and is_seuil_member and not member_name.startswith("_"):
            # A one-line docstring is sufficient for a member without parameters.
            has_no_parameters = set(inspect.signature(function).parameters) <= {"self"}
            yield f"{name}.{member_name}", DOCSTRING_EXISTS_CHECK if has_no_parameters else CHECKS


errors = [
    f"{name}: {code} {message}"
    for name, checks in iter_exports()
    for code, message in validate(name)["errors"]
    if code in checks
]
sys.exit("\n".join(errors) or 0)
