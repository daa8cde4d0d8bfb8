"""The `seuil` command, and `python -m seuil`."""

import sys

from seuil._cli.main import main


class _PandasImportBlocker:
    """pyarrow imports pandas if it is installed, which takes longer than reading most files."""

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("the seuil command does not use pandas", name=name)


def run() -> int:
    sys.meta_path.insert(0, _PandasImportBlocker())
    return main()


if __name__ == "__main__":
    raise SystemExit(run())
