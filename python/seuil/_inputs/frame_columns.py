"""The columns that a call reads from a streamed or distributed table."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, cast


class Batch(NamedTuple):
    """Some rows of those columns."""

    labels: Any
    scores: Any
    weights: Any = None
    where: Any = None
    #: One column, several by name, or None without `by`.
    keys: Any = None
    #: The name of these rows in an error message.
    location: str = "a partition"


class FrameColumns(NamedTuple):
    """The names of the columns."""

    label: str
    score: str
    weight: str | None
    mask: str | None
    keys: tuple[str, ...] = ()

    def list_unique(self) -> list[str]:
        """Each name once."""
        optional = (name for name in (self.weight, self.mask) if name is not None)
        names = [self.label, self.score, *optional, *self.keys]
        if invalid := [name for name in names if not isinstance(name, str | int)]:
            raise TypeError(
                f"columns must be given by name, not as {type(invalid[0]).__name__}. Add the "
                "values to the table first."
            )
        return list(dict.fromkeys(names))

    def check_present(self, present: Sequence[object], table_name: str) -> None:
        for name in self.list_unique():
            if name not in present:
                formatted = ", ".join(map(repr, present[:20]))
                raise ValueError(
                    f"{table_name} has no column {name!r}. Pass a name among {formatted}."
                )

    def select(self, get_column: Callable[[str], object], location: str = "") -> Batch:
        """Returns the columns that `get_column` gives for these names."""
        labels, scores, weights, where = (None if n is None else get_column(n) for n in self[:4])
        keys = {name: get_column(name) for name in self.keys}
        single_key = next(iter(keys.values()), None)
        return Batch(
            labels, scores, weights, where, keys if len(keys) > 1 else single_key, location
        )


def to_key_names(by: object) -> tuple[str, ...]:
    """Validates `by`, which is None, the name of a column, or a list of names."""
    names = () if by is None else tuple(by) if isinstance(by, list | tuple) else (by,)
    if not all(isinstance(name, str) and name for name in names) or not (names or by is None):
        raise TypeError(f"by must be the name of a column, or a list of names, not {by!r}.")
    if len(set(names)) < len(names):
        raise ValueError(f"by names a column twice: {by!r}. Name each once.")
    return cast("tuple[str, ...]", names)
