"""Importing a package's exports on first access, from the list in its type stub.

This is the convention of Scientific Python's SPEC 1. Its `lazy-loader` package is not used, because
`import seuil` may load no third-party module but NumPy.
"""

import ast
import sys
from collections.abc import Callable
from importlib import import_module


def read_exports(
    package_name: str, init_path: str
) -> tuple[list[str], Callable[[str], object], Callable[[], list[str]]]:
    """Returns a package's `__all__`, `__getattr__` and `__dir__`."""
    with open(f"{init_path}i", encoding="utf-8") as stub:
        imports = [node for node in ast.parse(stub.read()).body if isinstance(node, ast.ImportFrom)]
    modules = {alias.name: str(node.module) for node in imports for alias in node.names}
    # Submodules need extras, so `import *` omits them.
    names = sorted(name for name, module in modules.items() if module != package_name)
    namespace = vars(sys.modules[package_name])

    def import_attribute(name: str) -> object:
        if name not in modules:
            raise AttributeError(f"module {package_name!r} has no attribute {name!r}")
        if name not in names:
            return import_module(f"{package_name}.{name}")
        return namespace.setdefault(name, getattr(import_module(modules[name]), name))

    return names, import_attribute, lambda: sorted({*namespace, *names})
