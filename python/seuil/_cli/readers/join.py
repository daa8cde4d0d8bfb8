"""Whole tables from files, with their labels perhaps kept in another file."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seuil._cli.readers.reader import Reader
from seuil._cli.readers.source import Arrow, ColumnRequest, Role
from seuil._inputs.identifiers import hash_identifiers


def read_table(
    reader: Reader, path: str, requested: ColumnRequest, id_columns: Sequence[str]
) -> Arrow:
    """A whole file or directory. Several `id_columns` are also joined into one."""
    rows = concatenate_batches(
        list(reader.read(path, requested)), f"{path}: {describe_no_rows(requested.filters)}"
    )
    if len(id_columns) < 2 or not {*id_columns} <= {*rows.column_names}:
        return rows
    parts = (pc.replace_substring(rows[name].cast(pa.string()), "/", "\\/") for name in id_columns)
    return rows.append_column(join_id_names(id_columns), pc.binary_join_element_wise(*parts, "/"))


def join_id_names(id_columns: Sequence[str]) -> str:
    return "/".join(id_columns)


def describe_no_rows(filters: Mapping[str, object]) -> str:
    return f"there are no rows {'that --where keeps' if filters else 'below the header'}."


def concatenate_batches(batches: Sequence[Arrow], problem_if_empty: str = "") -> Arrow:
    """Batches as one table. A column of text in some and numbers in others becomes text."""
    parts = [*map(pa.table, batches)]
    if not parts:
        raise ValueError(problem_if_empty)
    text_columns = {
        field.name for part in parts for field in part.schema if field.type == pa.string()
    }
    parts = [
        pa.table({n: p[n].cast(pa.string()) if n in text_columns else p[n] for n in p.column_names})
        for p in parts
    ]
    return pa.concat_tables(parts, promote_options="permissive")


def join_labels(
    reader: Reader,
    files: Sequence[tuple[str, ColumnRequest]],
    labels: str,
    label: str,
    id_columns: Sequence[str],
) -> list[Arrow]:
    """Each file's rows, with the label of their id, from the column `label` of `labels`.

    Other columns, such as the site, may be in either file. An id that has only a label becomes a
    row of the last file, with no score.
    """
    tables, absent_roles, id = [], [], join_id_names(id_columns)
    for path, requested in files:
        roles: dict[str, Role] = {n: r for n, r in requested.roles.items() if r != "label"}
        optional_names = {name for name, role in roles.items() if role != "score"} - {*id_columns}
        tables.append(
            read_table(
                reader,
                path,
                replace(requested, roles=roles, optional=optional_names - {*requested.filters}),
                id_columns,
            )
        )
        present = {*tables[-1].column_names, *requested.filters}
        absent_roles.append(
            {name: role for name, role in requested.roles.items() if name not in present}
        )
    # The labels' column may have the name that the scores have in their file.
    source_names = {
        n: label if r == "label" else n
        for file_roles in absent_roles
        for n, r in file_roles.items()
    }
    roles = {
        source_names[name]: role for file_roles in absent_roles for name, role in file_roles.items()
    }
    roles = {
        **dict.fromkeys(requested.filters, "filter"),
        **roles,
        **dict.fromkeys(id_columns, "key"),
    }
    nullable = {source_names.get(name, name) for name in requested.nullable}
    label_request = ColumnRequest(
        roles, {*requested.optional, *requested.filters}, nullable, requested.filters
    )
    label_table = read_table(reader, labels, label_request, id_columns)
    known_ids = _validate_unique_ids(label_table[id].cast(pa.string()), labels)
    paths = ", ".join(path for path, _ in files)
    ids = [rows[id].cast(pa.string()).combine_chunks() for rows in tables]
    scored_ids = _validate_unique_ids(pa.chunked_array(ids), paths)
    matches = _match_ids(scored_ids, known_ids)
    unscored_rows = np.delete(np.arange(len(label_table)), matches.drop_null().to_numpy())
    if matches.null_count and not nullable:
        raise ValueError(
            _describe_unmatched(
                scored_ids.filter(matches.is_null()), paths, f"no label in {labels}"
            )
        )
    if len(unscored_rows) and not nullable:
        raise ValueError(
            _describe_unmatched(known_ids.take(unscored_rows), labels, f"no score in {paths}")
        )
    tables[-1] = concatenate_batches([tables[-1], label_table.select([id]).take(unscored_rows)])
    matched_labels = label_table.take(
        pa.chunked_array([*matches.chunks, pa.array(unscored_rows, matches.type)])
    )
    for index, file_roles in enumerate(absent_roles):
        for name in file_roles:
            if source_names[name] in label_table.column_names:
                column = matched_labels[source_names[name]][: len(tables[index])]
                tables[index] = tables[index].append_column(name, column)
        matched_labels = matched_labels[len(tables[index]) :]
    return tables


def _match_ids(ids: Arrow, known_ids: Arrow) -> Arrow:
    """Each id's index in `known_ids`. Ids without an exact match are compared normalized."""
    matches = pc.index_in(ids, known_ids)
    unmatched_rows = np.flatnonzero(matches.is_null())
    unused_rows = np.delete(np.arange(len(known_ids)), matches.drop_null().to_numpy())
    id_keys, known_keys = (
        hash_identifiers(a.take(rows).to_numpy())
        for a, rows in ((ids, unmatched_rows), (known_ids, unused_rows))
    )
    counts = Counter([*id_keys.tolist(), *known_keys.tolist()])
    counterparts = pc.index_in(id_keys, pa.array(known_keys))
    is_unique = pa.array([counts[key] == 2 for key in id_keys.tolist()], pa.bool_())
    indices = pa.array(unused_rows, matches.type).take(pc.if_else(is_unique, counterparts, None))
    return pa.chunked_array(
        [
            pc.replace_with_mask(
                matches.combine_chunks(), matches.is_null().combine_chunks(), indices
            )
        ]
    )


def _validate_unique_ids(ids: Arrow, paths: str) -> Arrow:
    counts = ids.value_counts()
    if len(counts) < len(ids):
        repeated = counts.field("values").filter(pc.greater(counts.field("counts"), 1))
        raise ValueError(
            f"{paths}: the id {repeated[0].as_py()!r} is repeated ({len(repeated):,} such in all). "
            "Give each row its own id, or each file its own --labels."
        )
    return ids


def _describe_unmatched(ids: Arrow, paths: str, problem: str) -> str:
    return (
        f"{paths}: the id {ids[0].as_py()!r} has {problem} ({len(ids):,} such in all). Spell the "
        "ids alike in both, or pass --missing exclude."
    )
