"""The output of `seuil sweep --by`: a row for each group."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

import seuil
from seuil._cli.options import Options
from seuil._cli.readers.source import Arrow
from seuil._inputs.identifiers import normalize_whitespace
from seuil._intervals.confusion_intervals import COUNT_NAMES
from seuil._report.cells import format_number
from seuil._streaming.batches import name_keys
from seuil._sweep.confusion import BASIC_RATES
from seuil._sweep.policy_rules import get_cost_rule
from seuil._sweep.rules import AnyRule
from seuil._typing import Array
from seuil._utils.formatting import format_count, format_count_with_noun, format_decimal
from seuil._utils.text_table import Row, TextTable, abridge_rows
from seuil._utils.versioned_json import MISSING_GROUP

_CURVE_METRICS = ("positives", "negatives", "roc_auc", "average_precision")
_MAX_PRINTED_GROUPS = 100


def read_group_keys(batch: Mapping[str, Arrow], names: Sequence[str]) -> dict[str, Arrow] | None:
    """Returns the keys as text, so that files of different formats have the same keys."""
    return {name: _format_keys(batch[name]) for name in names} or None


def compute_group_table(groups: seuil.Sweeps, options: Options, rule: AnyRule) -> dict[str, Array]:
    """Returns each group's metrics at its own best threshold, in natural order of the keys."""
    cost_rule = get_cost_rule(rule)
    metrics = [
        *_CURVE_METRICS,
        "threshold",
        *COUNT_NAMES,
        *BASIC_RATES,
        *["cost"] * bool(cost_rule),
    ]
    groups = name_keys(groups, options.by)
    if options.candidates is None:
        table = groups.table(*metrics, rule=rule)
    else:
        choices = groups.best(rule, options.candidates, errors="omit")
        table = groups.table(*metrics, threshold=choices, rule=cost_rule)
    order = np.lexsort([_rank_keys(table[name]) for name in reversed(options.by)])
    return {name: values[order] for name, values in table.items()}


def format_group_table(table: Mapping[str, Array], key_names: Sequence[str]) -> str:
    row_count = len(table["threshold"])
    formatters: dict[str, Callable[[Any], str]] = {
        **dict.fromkeys(key_names, str),
        **{
            name: partial(format_number, formatter=formatter)
            for names, formatter in (
                (("positives", "negatives", *COUNT_NAMES, "cost"), format_count),
                (("roc_auc", "average_precision", *BASIC_RATES), format_decimal),
                (("threshold",), repr),
            )
            for name in names
        },
    }

    def format_row(index: int) -> Row:
        return [formatters[name](values.item(index)) for name, values in table.items()]

    is_long = row_count > _MAX_PRINTED_GROUPS
    rows = abridge_rows(row_count, format_row) if is_long else [*map(format_row, range(row_count))]
    notes = ["For every group, pass --out or --json."] * is_long
    if unsolved_count := int(np.isnan(table["threshold"]).sum()):
        notes.append(
            f"The rule has no answer in {format_count_with_noun(unsolved_count, 'group')}: a class "
            "is absent, or no threshold meets its limits."
        )
    title = f"{format_count_with_noun(row_count, 'group')}, each at its own best threshold"
    return TextTable(title, list(table), rows, " ".join(notes)).to_text()


def _format_keys(column: Arrow) -> Arrow:
    """Formats only the distinct values. Those that become equal are merged when they are read."""
    if isinstance(column, pa.ChunkedArray):
        column = column.combine_chunks()
    encoded = pc.dictionary_encode(column, null_encoding="encode")
    texts = encoded.dictionary.cast(pa.string()).fill_null(MISSING_GROUP)
    if not pc.all(pc.match_substring_regex(texts, "^[!-~]+( [!-~]+)*$")).as_py():
        texts = pa.array(map(normalize_whitespace, texts.to_pylist()), pa.string())
    return pa.DictionaryArray.from_arrays(encoded.indices, texts)


def _rank_keys(keys: Array) -> Array:
    """Numbers in order of value, or else text in order of code point; the missing group last."""
    texts = pa.array(keys, pa.string(), mask=keys == MISSING_GROUP)
    with suppress(pa.ArrowInvalid):
        texts = texts.cast(pa.float64())
    return np.asarray(pc.rank(texts, tiebreaker="dense"))
