"""Optional dependencies, and the module that an exported name reports."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def require_extra(extra: str) -> Iterator[None]:
    """Adds the installation command to an `ImportError` from the imports of `extra`."""
    try:
        yield
    except ImportError as error:
        raise ImportError(
            f"this part of seuil needs {error.name or 'more packages'}. In your clone of seuil, "
            f'run: pip install ".[{extra}]"',
            name=error.name,
        ) from error


def set_public_module[T](definition: T, module: str = "seuil") -> T:
    """Makes a class or function report `module` as its module, in tracebacks, help and pickles."""
    definition.__module__ = module
    # `inspect` would read this line number in the file of `module`. Assigning `__module__` deletes
    # it, except from a class with a metaclass.
    if "__firstlineno__" in vars(definition):
        delattr(definition, "__firstlineno__")
    return definition
