"""The further checks for a vocabulary whose columns the user did not name."""

import re
from collections.abc import Container
from dataclasses import replace

import numpy as np

from mapkit._base import dtypes
from mapkit._base.messages import message
from mapkit._native.text.textfile import LINE_NUMBER, Splitter
from mapkit._text.checks.key_columns import Columns, find_columns, find_id_columns, is_in_order
from mapkit._text.checks.sample import ends_in_numbers
from mapkit._text.checks.tables import SPLIT_FROM_THE_RIGHT, TableChecks
from mapkit._text.columns import parse_column
from mapkit._text.dialect import Dialect
from mapkit._text.source import Source

_STRING = rb"""('(\\.|[^'\\])*+'|"(\\.|[^"\\])*+")"""
_LITERAL_START = re.compile(
    rb"""\s*+(\w++\s*+=\s*+)?(\{\s*+(\d++\s*+:\s*+['"]|%b\s*+:)|\[\s*+%b\s*+,)"""
    % (_STRING, _STRING)
)

_IS_LITERAL = (
    "looks like a Python dict or list, but would be read as lines. Parse that with"
    " ast.literal_eval, and give Vocabulary.from_keys the result, or [d[i] for i in range(len(d))]"
    " if it is a dict d from ids to keys. Or pass column=TextFileIndex.WHOLE_LINE if each line is"
    " one key."
)
_OTHER_IDS = (
    "seems to have ids in column {}, but line {} has {} there, and would get the id {}. Pass"
    " id_column={} for the file's ids, or id_column=TextFileIndex.LINE_NUMBER to number the lines."
)
_NOT_IDS = (
    "line {} has the id {}{}, but the ids of {} keys must be 0 to {}, each once. To keep other ids,"
    " use a StaticHashTable of a TextFileInitializer whose value_index is {}. Pass"
    " id_column=TextFileIndex.LINE_NUMBER if these numbers are not ids."
)


class VocabularyChecks(TableChecks):
    """Also looks for columns of keys and ids, unless `given` has "column" or "id_column".

    `ids_are_keys` says that the op's table goes from ids to tokens, and not from tokens to ids.
    """

    def __init__(
        self,
        source: Source,
        dialect: Dialect,
        given: Container[str],
        ids_are_keys: bool,
        remedy: str = "",
    ) -> None:
        super().__init__(source, dialect, given, remedy)
        self._ids_are_keys = ids_are_keys

    def _check_columns(self) -> None:
        if "column" not in self.given and self.dialect.maxsplit != 0 and self.sample.lines:
            if "quotechar" not in self.given and _is_literal(list(self.sample.lines.values())):
                self.refuse(_IS_LITERAL)
            quotechar = self.dialect.quotechar if "quotechar" in self.given else b'"'
            dialect = replace(self.dialect, quotechar=quotechar)
            if columns := find_columns(self.sample, dialect, self.may_have_header):
                self.refuse(self._advise(columns))
        super()._check_columns()
        if "id_column" not in self.given and self.dialect.is_split:
            self._check_unread_ids()

    def _advise(self, columns: Columns) -> str:
        line, header = self.sample.lines[columns.line], columns.header
        delimiter = columns.delimiter.decode(errors="backslashreplace")
        text = message(
            "has columns, as in line {} ({}), but would be read whole.", columns.line, line
        )
        if columns.delimiter == b" " and ends_in_numbers(line, 2):
            text += " For word vectors, use mk.lookup.read_vectors."
        whole = "column=TextFileIndex.WHOLE_LINE if each line is one key."
        if columns.key_is_cut:
            cause = f"Some keys hold the delimiter. {SPLIT_FROM_THE_RIGHT.format(delimiter)}"
            return f"{text} {cause} Or pass {whole}"
        options = {
            "column": columns.key,
            "id_column": columns.id,
            "delimiter": delimiter,
            "skip_lines": header.skip_lines if header else None,
            "maxsplit": columns.key if columns.key_is_rest else None,
            "strip": columns.needs_strip or None,
        }
        listed = ", ".join(
            f"{name}={value!r}" for name, value in options.items() if value is not None
        )
        listed = listed.replace(f"id_column={LINE_NUMBER}", "id_column=TextFileIndex.LINE_NUMBER")
        has_ids = columns.id not in (None, LINE_NUMBER)
        text += f" Pass {listed} to read its keys, "
        text += "with the ids that it gives them." if has_ids else "numbered from 0."
        if header and not header.is_evident:
            text += (
                f" Its {header.describe()}; if it is an entry, skip_lines is {header.otherwise}."
            )
        return f"{text} Or pass {whole}"

    def _check_unread_ids(self) -> None:
        numbered = self.sample.rows(self.dialect)
        lines, rows = list(numbered), list(numbered.values())
        key_column, skipped = max(self.dialect.indices), self.dialect.skip_lines
        keeps_blanks, limit = self.dialect.keeps_blanks, self.dialect.vocab_size
        ids = [line - skipped - 1 for line in lines] if keeps_blanks else range(len(lines))
        found = [
            index for index in find_id_columns(rows, self.sample.is_whole) if index != key_column
        ]
        for index in found:
            for line, row, number in zip(lines, rows, ids, strict=True):
                cell = row[index] if index < len(row) else b"nothing"
                is_other = cell.strip(b'"').partition(b".")[0].zfill(20) != b"%020d" % number
                if is_other and (limit < 0 or number < limit):
                    self.refuse(_OTHER_IDS, index, line, cell, number, index)
        # The first ids are in order. The op reads the others, so that `conclude` can compare them.
        if found and not self.sample.is_whole and not keeps_blanks and is_in_order(rows, found[-1]):
            self.settle(**{"key_index" if self._ids_are_keys else "value_index": found[-1]})

    def conclude(self, splitter: Splitter) -> None:
        super().conclude(splitter)
        column = self.dialect.key_index if self._ids_are_keys else self.dialect.value_index
        if column == LINE_NUMBER:
            return
        fields = splitter.keys if self._ids_are_keys else splitter.values
        ids, count = parse_column(fields, dtypes.int64, True)[0]._array, splitter.count
        if len(ids) < len(fields):
            return  # the op reports the field that is no integer
        lines, numbers = splitter.finish(), splitter.entry_numbers(0)
        if not (is_other := ids != numbers).any():
            return
        if "id_column" not in self.given:
            row = is_other.argmax()
            self.refuse(_OTHER_IDS, column, lines[row], ids[row], numbers[row], column)
        if (is_outside := (ids < 0) | (ids >= count)).any():
            row = is_outside.argmax()
            self.refuse(_NOT_IDS, lines[row], ids[row], "", count, count - 1, column)
        if (is_shared := np.bincount(ids)[ids] > 1).any():
            first, later = np.flatnonzero(ids == ids[is_shared.argmax()])[:2]
            other = f" of line {lines[first]}"
            self.refuse(_NOT_IDS, lines[later], ids[later], other, count, count - 1, column)


def _is_literal(lines: list[bytes]) -> bool:
    """Whether the lines are one Python dict or list. One on each line may be meant as keys."""
    is_one = len(lines) == 1 or lines[0].rstrip().endswith((b",", b"{", b"["))
    return is_one and bool(_LITERAL_START.match(b"".join(lines[:2])))
