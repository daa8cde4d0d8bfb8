"""The exceptions that callers can catch by type."""

from seuil._utils.extras import set_public_module


@set_public_module
class NoThresholdError(ValueError):
    """A rule has no answer on these rows: a class is absent, or no cut meets its limits."""


@set_public_module
class InputError(ValueError):
    """Some rows of an argument hold values that it may not.

    Attributes
    ----------
    argument : str
        The argument or column that holds them.
    problem : str
        What is wrong with the first of them.
    row : int
        The position of the first, from 0.
    count : int
        How many there are.
    remedy : str
        What to do about it.
    """

    def __init__(self, argument: str, problem: str, row: int, count: int, remedy: str) -> None:
        super().__init__(argument, problem, row, count, remedy)
        self.argument = argument
        self.problem = problem
        self.row = row
        self.count = count
        self.remedy = remedy

    def __str__(self) -> str:
        rows = "1 bad row" if self.count == 1 else f"{self.count:,} bad rows"
        return (
            f"{self.argument} has {self.problem} at row {self.row} ({rows} in all). {self.remedy}"
        )


def make_missing_value_error(
    argument: str, row: int, count: int, kind: str = "missing (null)"
) -> InputError:
    remedy = "Fill in those values, or drop those rows from every argument."
    return InputError(argument, f"a {kind} value", row, count, remedy)
