"""The files that a command names, and the columns that it requests from them."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain

import pyarrow as pa

from seuil._cli.options import Options
from seuil._cli.readers.directories import list_files
from seuil._cli.readers.join import concatenate_batches, join_id_names, join_labels, read_table
from seuil._cli.readers.reader import Reader
from seuil._cli.readers.source import Arrow, ColumnRequest, ReadOptions, Role
from seuil._sweep.policy_rules import get_cost_columns
from seuil._utils.messages import render_message

#: The flag for each parameter that an error of the library can name.
_FLAGS = {
    "scores": "a --score for each",
    "seuil.cross_evaluate": "--fold",
    "allow_shared_patients": "--allow-shared-patients",
    "pos_label": "--pos-label",
    "sample_weight": "--weight",
    "patient": "--patient",
    "id": "--id",
    "model": "--model",
    "baseline": "--baseline",
}

LABELS_SUFFIX = " (--labels)"


class Files:
    """The files of one command. The constructor validates them."""

    def __init__(self, options: Options, paths: Sequence[str]) -> None:
        self._options, self.paths = options, paths

        self.id_columns: list[str] = [*filter(None, options.id or ())]
        self.id = join_id_names(self.id_columns) or None
        if options.labels and self.id is None:
            raise ValueError("--labels needs --id, the column that both files have.")
        if len(options.labels) not in (0, 1, len(paths)):
            raise ValueError("give --labels once, or once for each file, in the same order.")
        #: Every file that will be read.
        self.inputs = [file for path in (*paths, *options.labels) for file in list_files(path)]
        _check_distinct_files(self.inputs)
        if len(options.encoding) not in (0, 1, len(paths)):
            raise ValueError("give --encoding once, or once for each file, in the same order.")
        encodings = options.encoding or ["utf-8-sig"]
        score_type = options.score_dtype and pa.type_for_alias(options.score_dtype)
        read_options = ReadOptions(
            encodings[0], options.decimal, not options.no_header, options.sheet, score_type
        )
        self.reader = Reader(
            read_options,
            options.label_column,
            options.pos_label,
            is_pooled=options.command == "sweep",
            encodings=dict(zip(paths, encodings, strict=False)),
        )
        #: The label's name in the tables. In a --labels file it may have a score's name.
        is_name_conflict = bool(options.labels) and options.label_column in options.score_columns
        self.label: str = options.label_column + LABELS_SUFFIX * is_name_conflict
        self.label_columns = [*options.scores_by_label] or [self.label]
        self.requested = self._request_columns(options)

    def iter_batches(self) -> Iterator[dict[str, Arrow]]:
        """The rows of all the files. They are all held in memory only with `--labels`."""
        if not self._options.labels:
            return chain.from_iterable(
                self.reader.read(path, self.requested) for path in self.paths
            )
        rows = concatenate_batches(self.read_tables())
        return iter([dict(zip(rows.column_names, rows.columns, strict=True))])

    def read_tables(self, validation_options: Options | None = None) -> list[Arrow]:
        """A table for each file. With `validation_options`, those name the columns of the first,
        which needs no id and no subgroups."""
        options, requested, reader = self._options, self.requested, self.reader
        files, labels = [(path, requested) for path in self.paths], options.labels
        if validation_options is not None:
            request = self._request_columns(replace(validation_options, by=()))
            optional = {*self.id_columns} - {validation_options.site, validation_options.patient}
            files[0] = files[0][0], replace(request, optional=optional)
        # A file that has its labels keeps them, if another needs the only file of labels.
        is_labelled = [not labels] * len(files)
        if len(labels) == 1 < len(files):
            has_labels = [reader.has_column(path, self.label) for path in self.paths]
            is_labelled = [
                is_file_labelled and not all(has_labels) for is_file_labelled in has_labels
            ]
        unlabelled = [
            file
            for file, is_file_labelled in zip(files, is_labelled, strict=True)
            if not is_file_labelled
        ]
        file_groups = [unlabelled] if len(labels) == 1 else [[file] for file in unlabelled]
        joined_tables = chain.from_iterable(
            join_labels(reader, file_group, path, options.label_column, self.id_columns)
            for file_group, path in zip(file_groups, labels, strict=True)
        )
        return [
            read_table(reader, *file, self.id_columns) if is_file_labelled else next(joined_tables)
            for file, is_file_labelled in zip(files, is_labelled, strict=True)
        ]

    def _request_columns(self, options: Options) -> ColumnRequest:
        key_roles: dict[str | None, Role] = dict.fromkeys([options.site, *options.by], "group")
        key_roles |= dict.fromkeys([options.patient, *self.id_columns, options.fold], "key")
        numeric_columns: list[tuple[str | None, Role]] = [
            (score, "score") for score in options.score_columns
        ]
        rules = options.rule, *options.label_rules
        cost_columns = [name for rule in rules for name in get_cost_columns(rule).values()]
        weight_columns = dict.fromkeys([options.weight, *cost_columns])
        numeric_columns += [(name, "weight") for name in weight_columns]
        column_roles: list[tuple[str, Role]] = [(name, "label") for name in self.label_columns]
        column_roles += [
            (name, role)
            for name, role in (*numeric_columns, *key_roles.items())
            if name is not None
        ]
        names = [name for name, _ in column_roles]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise ValueError(
                f"the column {repeated[0]!r} is named twice. Give each column one role."
            )
        nullable = {name for name, role in column_roles if role in ("label", "score", "group")}
        filters = {name: [v for n, v in options.where if n == name] for name, _ in options.where}
        roles: dict[str, Role] = {
            **dict(column_roles),
            **dict.fromkeys(filters.keys() - {*names}, "filter"),
        }
        return ColumnRequest(
            roles,
            (),
            nullable if options.missing == "exclude" else [*options.scores_by_label],
            filters,
        )


@contextmanager
def add_file_context(paths: Sequence[str]) -> Iterator[None]:
    """Prefixes a library error with `paths`, and writes its parameters as flags."""
    try:
        yield
    except ValueError as error:
        formatted = ", ".join(paths[:3]) + ", ..." * (len(paths) > 3)
        raise ValueError(f"{formatted}: {render_message(error, _FLAGS)}") from None


def _check_distinct_files(files: Sequence[str]) -> None:
    seen: dict[tuple[int, int], str] = {}
    for file in files:
        status = os.stat(file)
        if (identity := (status.st_dev, status.st_ino)) in seen:
            raise ValueError(f"{file}: this is the same file as {seen[identity]}. Name it once.")
        seen[identity] = file
