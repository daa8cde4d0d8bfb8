"""What the readers of every file format have in common."""

import io
import os
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import IO, Any, Literal

import pyarrow as pa

from seuil._inputs.identifiers import casefold_text

#: An Arrow array or table. pyarrow publishes no types.
type Arrow = Any
type Role = Literal["label", "score", "weight", "key", "group", "filter"]
COMPRESSIONS = {
    ".gz": "gzip",
    ".bz2": "bz2",
    ".gzip": "gzip",
    ".zst": "zstd",
    ".zstd": "zstd",
    ".lz4": "lz4",
}
#: The size of each block of text that is parsed, and the maximum line length.
BLOCK_BYTES = 1 << 22
#: The number of lines that are searched for the header.
HEAD_LINES = 100
MAX_COLUMNS = 250_000


class FileError(ValueError):
    """A problem whose message already names its file."""


@dataclass(frozen=True)
class ReadOptions:
    """The flags that describe how the files were saved."""

    encoding: str
    decimal: str | None
    has_header: bool
    sheet: str | None
    #: The type to which scores are converted, if any.
    score_type: Arrow


@dataclass(frozen=True)
class ColumnRequest:
    """Columns by name. `optional` ones may be absent, and `nullable` ones may lack values."""

    roles: Mapping[str, Role]
    optional: Collection[str]
    nullable: Collection[str]
    #: For some columns, the values of the rows to keep.
    filters: Mapping[str, Collection[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Batch:
    """Some rows of the requested columns."""

    columns: dict[str, Arrow]
    #: Each row's number in the file, where that is not just its position among the rows.
    row_numbers: Sequence[int] | None = None


@dataclass
class Source:
    """One local file. Each format reads it into batches, and may change its defaults."""

    path: str
    requested: ColumnRequest
    options: ReadOptions
    #: The unit of a batch's row numbers in an error message, such as "row" or "line".
    unit: str = "row"
    #: Whether a point might separate thousands, as it does where semicolons separate columns.
    is_point_ambiguous: bool = False
    #: Whether values have types, so that the text "1" is not the number 1.
    is_typed: bool = True
    #: The columns seen so far, for the message if a requested one is not among them.
    names: Sequence[str] = ()
    #: The requested columns that are among `names`.
    present: Collection[str] = ()
    #: Added to the message when a column is not found.
    advice: str = (
        "Name yours with --label, --score and the like; an empty name drops a policy's column."
    )

    def make_error(self, problem: str, row_number: int = 0, column: str = "") -> FileError:
        location = f", {self.unit} {row_number}" * bool(row_number) + f", column {column!r}" * bool(
            column
        )
        return FileError(f"{self.path}{location}: {problem}")

    def find_columns(self, names: Sequence[str]) -> dict[str, int]:
        """The index of each requested column among `names`, whatever its case and padding."""
        if len(names) > MAX_COLUMNS:
            raise self.make_error(
                f"there are over {MAX_COLUMNS:,} columns. Save only those needed."
            )
        self.names = names = names if self.options.has_header else number_columns(names)
        indices: dict[str, list[int]] = defaultdict(list)
        for index, name in enumerate(names):
            indices[casefold_text(name)].append(index)
        columns: dict[str, int] = {}
        for name in self.requested.roles:
            similar = indices[casefold_text(name)]
            matches = [index for index in similar if names[index] == name] or similar
            if len(matches) > 1:
                raise self.make_error(
                    f"{len(matches)} columns are called {name!r}. Rename all but one."
                )
            columns.update(zip([name], matches, strict=False))
        self.present = columns
        return columns

    def require_columns(self, present: Collection[str]) -> None:
        for name in self.requested.roles:
            if name not in present and name not in self.requested.optional:
                formatted = ", ".join(repr(other[:40]) for other in self.names[:20])
                problem = f"there is no column {name!r}; the columns are {formatted}. {self.advice}"
                if not self.options.has_header:
                    problem = (
                        f"with --no-header, give {name!r} as a number from 1 to {len(self.names)}."
                    )
                raise self.make_error(problem if self.names else "the file is empty.")

    def require_indices(self, names: Sequence[str]) -> dict[str, int]:
        """`find_columns`, for a format that names all its columns at once."""
        self.require_columns(columns := self.find_columns(names))
        return columns

    def open_text(self) -> IO[str]:
        compression = COMPRESSIONS.get(os.path.splitext(self.path.lower())[1])
        stream = pa.input_stream(pa.OSFile(self.path), compression=compression)
        return io.TextIOWrapper(stream, self.options.encoding)

    def finish_line(self, text: IO[str], start: str = "") -> str:
        """`start`, which was just read from `text`, continued to the end of a line."""
        rest = text.readline(BLOCK_BYTES + 1)
        if len(start) - start.rfind("\n") + len(rest) > BLOCK_BYTES + 1:
            raise self.make_error("a line is over the limit of 4 MB. Save the table as Parquet.")
        return start + rest


def number_columns(cells: Sequence[str]) -> list[str]:
    return [str(index + 1) for index in range(len(cells))]
