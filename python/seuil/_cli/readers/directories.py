"""Listing the data files of a directory."""

import os
import re
import stat
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

from seuil._cli.readers.source import FileError

_LOG_DIRECTORIES = {"_delta_log", "_temporary", ".hoodie"}


def list_files(path: str) -> list[str]:
    """A file, or the parts in a directory such as Spark writes."""
    if stat.S_ISREG(os.stat(path).st_mode):
        return [path]
    if not os.path.isdir(path):
        raise FileError(f"{path}: this is not a regular file. Save the rows to one.")
    # A table's log lies above its partitions, whose names are like site=North.
    start = Path(path).resolve()
    roots = [p.parent for p in takewhile(lambda p: "=" in p.name, [start, *start.parents])]
    files: list[Path] = []
    for directory, subdirectories, names in Path(path).walk(
        on_error=_raise_error, follow_symlinks=True
    ):
        roots.append(directory)
        subdirectories[:] = filter(_is_data, subdirectories)
        files += filter(os.path.getsize, map(directory.joinpath, filter(_is_data, names)))
    for root in roots:
        _check_log(root, files)
    return sorted(map(str, files))


def _check_log(root: Path, files: list[Path]) -> None:
    """Rejects the directory of a table whose transaction log may exclude some of its parts."""
    if logs := _LOG_DIRECTORIES & set(os.listdir(root)):
        raise FileError(f"{root}: with {logs.pop()}, parts may be stale or unfinished. Export it.")
    if (log := root / "_spark_metadata").is_dir():
        text = "".join(entry.read_text("utf-8") for entry in log.glob("[0-9]*"))
        committed = set(re.findall(r'/([^/"]+)"', unquote(text)))
        for file in files:
            if file.name not in committed and file.resolve().is_relative_to(root.resolve()):
                raise FileError(
                    f"{file}: _spark_metadata does not list this part as committed. Delete it, or "
                    "export the table with Spark."
                )


def _is_data(name: str) -> bool:
    return not name.startswith(("_", "."))


def _raise_error(error: OSError) -> None:
    raise error
