"""Random text files for a table, and the attrs to read them with."""

from typing import Any

from conformance.differential.random_values import RandomValues
from mapkit.harness.reference.table import Table

_WORDS = ["a", "b", "ab", "c", "d", "e f", " ", "\xff", "\xc3\xa9", '"a"', "a\0", "#"]
_ODD_FIELDS = [
    *("", " ", "x", " 1", "1 ", "+2", "-3", "007", "-0", "- 1", "+-1", "1 2", "1_0", "1\0", "\v1"),
    *("2147483647", "2147483648", "-2147483649", "9223372036854775807", "9223372036854775808"),
    *("1.0", ".5", "5.", ".", "0.1", "1e3", "1E-2", "1e", "1e99", "1e999", "1e-999", "1f", "1e-40"),
    *("nan", "-NaN", "nan(1)", "inf", "-inf", "+Infinity", "infin"),
    *("0x10", "-0X1p-1", "0x", "0x.8"),
    *("16777217.0000000001", "0." + "3" * 40, "0" * 40 + "1", "a\rb", "1\r"),
]


def text_file_arguments(rng: RandomValues, table: Table, name: str) -> dict[str, Any]:
    dtypes = table.key_dtype.name, table.value_dtype.name
    indices = [_index(rng, dtype) for dtype in dtypes]
    if -2 in indices and rng.chance(0.8):  # a line of several columns is no number
        indices = [min(index, 0) for index in indices]
    delimiter = rng.choice(["\t", "\t", ",", ",", " "])
    column_dtypes = dict(zip(indices, dtypes, strict=True))
    lines = []
    for _ in range(rng.choice([0, *range(1, 6), *range(1, 6)])):
        width = max(*indices, 0) + 1 + rng.choice([*[0] * 18, -1, 1])
        fields = [
            _field(rng, column_dtypes.get(column, column_dtypes.get(-2, "string")))
            for column in range(width)
        ]
        lines.append(delimiter.join(fields))
    ending = rng.choice(["\n", "\n", "\r\n"])
    return {
        "filename": {"file": name, "content": ending.join(lines) + rng.choice([ending, ""])},
        "key_index": indices[0],
        "value_index": indices[1],
        "vocab_size": rng.choice([-1, -1, len(lines), rng.randrange(6)]),
        "delimiter": delimiter,
        "offset": rng.choice([0, 0, -2, 5]),
    }


def _index(rng: RandomValues, dtype: str) -> int:
    whole_line = [-2] if dtype in ("string", "int32", "int64") else []
    line_number = [-1, -1] if dtype == "int64" else []
    return rng.choice([0, 1, 2, *whole_line, *line_number])


def _field(rng: RandomValues, dtype: str) -> str:
    if rng.chance(0.15 if dtype.startswith("float") else 0.06):
        return rng.choice(_ODD_FIELDS)
    if dtype == "string":
        return rng.choice(_WORDS) + rng.choice(["", "x", "y", "z"])
    return str(rng.randrange(30))
