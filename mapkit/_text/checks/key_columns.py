"""Works out which column of a vocabulary has its keys, and which has their ids."""

import itertools
import re
from dataclasses import dataclass, replace

from mapkit._base.dtypes import int64
from mapkit._native.text.textfile import LINE_NUMBER
from mapkit._text.checks.headers import Header, find_header
from mapkit._text.checks.sample import Sample, is_number, mostly
from mapkit._text.checks.tables import USUAL_DELIMITERS
from mapkit._text.columns import MISSING
from mapkit._text.dialect import Dialect

_Rows = list[list[bytes]]

_ID = re.compile(rb'"?(\d{1,18})(\.0*)?"?')
_ID_TITLE = re.compile(rb"(\w+[_ ])?(id|idx|index)")
_COUNT_TITLE = re.compile(rb"(\w+[_ ])?(counts?|freq|frequency)")
# These delimiters also occur inside keys, as in "class 1" and "GO:0008150", so need more evidence.
_NEED_IDS = (b":", b"=")  # delimiters only if the numbers beside them look like ids
_IN_NAMES = (b": ", b" = ", b"::", b" ", *_NEED_IDS)  # longer ones first: ": " before ":"
_DELIMITERS = (*(each for each in USUAL_DELIMITERS if each not in _IN_NAMES), *_IN_NAMES)
_MANY = 20  # enough rows to tell counts from ids: so many counts are sorted, or have ties


@dataclass(frozen=True)
class Columns:
    """A way to read a file that has more on each line than a key."""

    delimiter: bytes
    header: Header | None
    line: int  # the number of the first entry's line
    key: int  # the column of the keys
    id: int | None  # the column of the ids; LINE_NUMBER if a column of counts would pass for ids
    key_is_rest: bool  # whether the key is the rest of the line, and so may hold the delimiter
    key_is_cut: bool  # whether some key holds the delimiter, though its column is not last
    needs_strip: bool


def find_columns(sample: Sample, dialect: Dialect, may_have_header: bool) -> Columns | None:
    """Guess the file's columns. Give None if it is a plain list of keys."""
    lines, found = sample.lines.values(), None
    # The split dialects read no column as text, so any column of numbers may have a title.
    split = replace(
        dialect, dtypes=(int64, int64), key_index=0, value_index=-1, maxsplit=-1, strip=1
    )
    for delimiter in dict.fromkeys([dialect.delimiter, *_DELIMITERS]):
        if 2 * sum(delimiter in line for line in lines) >= len(lines):
            split = replace(split, delimiter=delimiter)
            header = find_header(sample, split) if may_have_header else None
            columns = _columns_of(sample, split, header)
            if columns and not columns.key_is_cut:
                return columns
            found = found or columns
    return found


def _columns_of(sample: Sample, dialect: Dialect, header: Header | None) -> Columns | None:
    delimiter, body = dialect.delimiter, sample.after(header.line if header else 0)
    if header and header.line == max(sample.lines):
        body = sample
    rows = list(body.rows(dialect).values())
    is_table = sample.is_table and delimiter not in _IN_NAMES
    if len(rows) < (1 if is_table or header else 2) or not mostly(len(row) > 1 for row in rows):
        return None
    numeric = [index for index in range(min(map(len, rows[-2:]))) if _is_numeric(rows, index)]
    ends_in_number = mostly(is_number(row[-1]) for row in rows)
    if not (numeric or ends_in_number or is_table):
        return None
    look_like_ids = find_id_columns(rows, body.is_whole)
    titles = header.text.lower().split(delimiter) if header else []
    titles = [title.strip(b'"\r\n ') for title in titles]
    named = {index: titles[index] for index in numeric if index < len(titles)}
    ids = [index for index in look_like_ids if not _COUNT_TITLE.fullmatch(named.get(index, b""))]
    if len(numeric) < len(titles):  # if all columns are numbers, the one titled "id" may be the key
        ids = ids or [index for index, title in named.items() if _ID_TITLE.fullmatch(title)]
    width = max(map(len, rows))
    texts = [index for index in range(width) if index not in numeric]
    # Next to a text column, 0, 1, 2... may be only a row index, so prefer other ids. If all columns
    # are numbers, 0, 1, 2... are the ids, and another column has the keys.
    likelier = [index for index in ids if is_in_order(rows, index) != bool(texts)]
    id_column = (likelier or ids)[-1] if ids else None
    candidates = texts or [index for index in range(width) if index != id_column]
    key = next((index for index in candidates if _is_varied(rows, index)), candidates[0])
    if delimiter in _IN_NAMES:
        key = candidates[0]
        names = [tuple(cell for cell in row if not is_number(cell)) for row in rows]
        is_beside_key = ends_in_number or numeric[0] < 2
        is_list = bool(texts) and 2 * len(set(names)) <= len(names) > 1
        has_odd_title = header and not ids and _is_name(header, delimiter, rows)
        if is_list or has_odd_title or not is_beside_key or (delimiter in _NEED_IDS and not ids):
            return None
    is_uneven = len(set(map(len, rows))) > 1 or delimiter == b" "
    is_last = bool(numeric) and key > max(numeric)
    spills = (len(row) > key + 2 and not _is_numeric([row], key + 1) for row in rows)
    lines = body.lines.values()
    return Columns(
        delimiter,
        header,
        min(body.lines),
        key,
        LINE_NUMBER if id_column is None and look_like_ids else id_column,
        key_is_rest=is_uneven and is_last,
        key_is_cut=is_uneven and not is_last and ends_in_number and any(spills),
        needs_strip=delimiter == b" " and any(b"  " in b" %b " % line for line in lines),
    )


def _is_name(header: Header, delimiter: bytes, rows: _Rows) -> bool:
    """Whether a title may as well be a key, as "Mir" is in a list with "Apollo 11"."""
    width = len(header.text.strip().split(delimiter))
    return "header" in header.kind and len(rows) < _MANY and width not in map(len, rows)


def _is_numeric(rows: _Rows, index: int) -> bool:
    cells = [row[index] if index < len(row) else b"no cell" for row in rows]
    return mostly(is_number(cell) for cell in cells if cell.lower() not in MISSING)


def _is_varied(rows: _Rows, index: int) -> bool:
    return 2 * len({row[index] for row in rows if index < len(row)}) > len(rows)


def find_id_columns(rows: _Rows, is_whole: bool) -> list[int]:
    """The columns whose numbers are more like ids than like counts or scores."""
    found = []
    for index in range(max(map(len, rows), default=0)):
        numbers = _integers(rows, index)
        if 10 * len(numbers) >= 9 * len(rows) and _are_ids(numbers, is_whole):
            found.append(index)
    return found


def is_in_order(rows: _Rows, index: int) -> bool:
    return _integers(rows, index) == list(range(len(rows)))


def _integers(rows: _Rows, index: int) -> list[int]:
    matches = (_ID.fullmatch(row[index]) for row in rows if index < len(row))
    return [int(match[1]) for match in matches if match]


def _are_ids(numbers: list[int], is_whole: bool) -> bool:
    count, least, most = len(numbers), min(numbers), max(numbers)
    steps = [later - earlier for earlier, later in itertools.pairwise(numbers)]
    if mostly(step <= 0 for step in steps):  # counts come in this order
        return set(steps) == {-1} and (least == 0 or not is_whole)
    if 20 * len(set(numbers)) < 19 * count:
        return False
    if not is_whole:
        return most < 10**9
    if count >= _MANY:
        return least == 0 or most < 4 * count
    is_run = most - least == count - 1
    return least == 0 or (is_run and count > (1 if least == 1 else 2))
