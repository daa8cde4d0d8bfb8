"""The state of a `Sweeps`, and the kernel calls that answer for all of its keys."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from seuil import _core
from seuil._errors import NoThresholdError
from seuil._inputs.factorization import DEFAULT_KEY_NAME, Factorization
from seuil._inputs.scalars import round_thresholds
from seuil._sweep.confusion import Choice
from seuil._sweep.rule_queries import is_kernel_rule
from seuil._sweep.rules import AnyRule, Rule
from seuil._sweep.sweep import Sweep
from seuil._sweep.sweep_block import SweepBlock
from seuil._typing import Array, IndexArray
from seuil._utils.records import InternalRecord


@dataclass(frozen=True, eq=False)
class SweepsRecord(InternalRecord, tag="sweeps"):
    #: Empty if there are no keys.
    blocks: Sequence[SweepBlock]
    #: Each key's index among the tables of all blocks.
    order: IndexArray
    keys: Factorization
    #: The name of the key column, if there is only one.
    key_name: str = DEFAULT_KEY_NAME

    @classmethod
    def from_blocks(
        cls,
        blocks: Sequence[SweepBlock],
        keys: Array,
        order: IndexArray | None = None,
        key_name: str = DEFAULT_KEY_NAME,
    ) -> Self:
        """By default, the keys are in the order of the tables."""
        order = np.arange(len(keys)) if order is None else order
        return cls(blocks, order, Factorization(np.empty(0, np.uint32), keys), key_name)

    @cached_property
    def block_bounds(self) -> list[int]:
        """The index of each block's first table, and then the number of tables."""
        return [0, *accumulate(len(block.tables) for block in self.blocks)]

    @cached_property
    def names(self) -> list[Any]:
        """The keys as Python objects."""
        return self.keys.to_list()

    @property
    def key_columns(self) -> dict[str, Array]:
        return self.keys.to_columns(self.key_name)

    def get_sweep(self, index: int) -> Sweep:
        """`index` is among the tables of all blocks."""
        block_index = bisect_right(self.block_bounds, index) - 1
        block = self.blocks[block_index]
        table = block.tables.part(index - self.block_bounds[block_index])
        return Sweep(table, block.dtype, block.labels)

    def map_blocks(self, compute: Callable[[_core.Tables], Array]) -> Array:
        """Applies `compute` to each block, and returns the results in key order."""
        return self._order_by_key([compute(block.tables) for block in self.blocks])

    def count_at(self, thresholds: Array, *, each: bool) -> list[Array]:
        """tp, fp and the class totals of each key, at all `thresholds`; with `each`, one a key."""
        columns: list[list[Array]] = [[], [], [], []]
        if each:
            by_key, thresholds = thresholds, np.zeros(self.block_bounds[-1])
            thresholds[self.order] = by_key
        for block, (start, end) in zip(self.blocks, pairwise(self.block_bounds), strict=True):
            requested = thresholds[start:end] if each else thresholds
            shape = requested.shape if each else (end - start, *requested.shape)
            rounded = round_thresholds(requested, block.dtype, "threshold").ravel()
            counts = block.tables.at(rounded, each=each)
            cells = (
                counts.tp.reshape(shape),
                counts.fp.reshape(shape),
                counts.positives,
                counts.negatives,
            )
            for column, cell in zip(columns, cells, strict=True):
                column.append(cell)
        return [self._order_by_key(column) for column in columns]

    def select_thresholds(self, rule: Rule) -> Array:
        """Each key's best threshold, or NaN if it has none."""

        def get_first_ties(block: SweepBlock) -> Array:
            selections = block.select_cuts(rule, None)
            first = np.append(selections.ties.astype(np.float64), np.nan)[selections.bounds[:-1]]
            return np.asarray(np.where(np.diff(selections.bounds) > 0, first, np.nan))

        return self._order_by_key([*map(get_first_ties, self.blocks)])

    def select_choices(
        self, rule: AnyRule, candidates: ArrayLike | None, *, omits_errors: bool
    ) -> dict[Any, Choice]:
        """Each key's choice. With `omits_errors`, a key that has none is left out."""
        choices = self._select_in_kernel(rule, candidates) if is_kernel_rule(rule) else {}
        if is_kernel_rule(rule) and omits_errors:
            return choices
        # Any other rule takes one sweep at a time. For a kernel rule this only raises the first
        # error.
        for key, index in zip(self.names, self.order.tolist(), strict=True):
            try:
                if key not in choices:
                    choices[key] = self.get_sweep(index).best(rule, candidates)
            except NoThresholdError as error:
                if not omits_errors:
                    message = f"for {key!r}, {error} To omit such keys, pass errors='omit'."
                    raise NoThresholdError(message) from None
        return choices

    def _select_in_kernel(self, rule: Rule, candidates: ArrayLike | None) -> dict[Any, Choice]:
        """Returns the choice of each key that has one."""
        choices: list[Choice | None] = []
        for block in self.blocks:
            selections = block.select_cuts(rule, candidates)
            ties, counts = selections.ties.astype(block.dtype.type), selections.counts
            cells = counts.tp, counts.fp, counts.positives, counts.negatives
            cuts = zip(*(column.tolist() for column in cells), strict=True)
            choices += [
                Choice(cut, ties[start:end], rule) if start < end else None
                for cut, (start, end) in zip(
                    cuts, pairwise(selections.bounds.tolist()), strict=True
                )
            ]
        pairs = zip(self.names, self.order.tolist(), strict=True)
        return {key: choice for key, index in pairs if (choice := choices[index]) is not None}

    def _order_by_key(self, results: Sequence[Array]) -> Array:
        if not results:
            return np.empty(0)
        return (results[0] if len(results) == 1 else np.concatenate(results))[self.order]
