"""Running the `seuil` command, and its exit statuses."""

import io
import json
import os
import sys
from collections.abc import Callable, Sequence
from importlib import import_module

from seuil._cli.arguments import parse_arguments
from seuil._cli.options import Options, Output
from seuil._utils.extras import require_extra
from seuil._utils.formatting import escape_control_characters


def main(argv: Sequence[str] | None = None) -> int:
    """Runs the command, and returns its exit status."""
    # A closed stream is None, and `print(file=None)` would write to stdout.
    sys.stderr = sys.stderr or io.StringIO()
    options = parse_arguments(argv)
    try:
        output = _import_command(options.command)(options)
        _print_output(output.text)
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # The reader closed the pipe, as `head` does.
        return 141
    except Exception as error:
        message = str(error) or (
            "out of memory." if isinstance(error, MemoryError) else repr(error)
        )
        if isinstance(error, OSError) and error.filename:
            message = f"{error.filename}: {error.strerror}."
        print(f"seuil: {escape_control_characters(message)}", file=sys.stderr)
        return 1
    if output.failure:
        print(f"seuil: {escape_control_characters(output.failure)}", file=sys.stderr)
    return 3 if output.failure else 0


def _import_command(name: str) -> Callable[[Options], Output]:
    """Imports the command lazily, so that `--help` is fast and needs no extra."""
    if name == "sample-size":
        return _run_sample_size
    with require_extra("cli"):
        module = import_module(
            "seuil._cli.sweep_command" if name == "sweep" else "seuil._cli.commands"
        )
    command: Callable[[Options], Output] = getattr(module, f"run_{name}")
    return command


def _run_sample_size(options: Options) -> Output:
    size = options.sample_size
    assert size is not None
    text = f"{size.total:,} cases: {size.positives:,} positives and {size.negatives:,} negatives"
    return Output(json.dumps(vars(size)) if options.json else text)


def _print_output(text: str) -> None:
    if sys.stdout is None:
        raise BrokenPipeError
    encoding = sys.stdout.encoding or "utf-8"
    try:
        print(text.encode(encoding, "backslashreplace").decode(encoding), flush=True)
    except OSError:
        # Python would flush stdout again at exit, and report a second error.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise
