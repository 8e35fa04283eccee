"""How a file's lines are split into fields, and which of them are read."""

from dataclasses import dataclass

from mapkit._base.dtypes import DType, string
from mapkit._native.text.textfile import LINE_NUMBER


@dataclass(frozen=True)
class Dialect:
    """The dtypes of a table, and the attrs of InitializeTableFromDelimitedFile that fills it."""

    dtypes: tuple[DType, DType]  # of the key and the value
    key_index: int
    value_index: int
    vocab_size: int = -1
    delimiter: bytes = b"\t"
    offset: int = 0
    skip_lines: int = 0
    encoding: bytes = b""
    quotechar: bytes = b""
    on_duplicate: bytes = b"error"
    blank_lines: bytes = b"skip"
    maxsplit: int = -1
    strip: int = 0

    @property
    def indices(self) -> tuple[int, int]:
        return self.key_index, self.value_index

    @property
    def are_numbers(self) -> list[bool]:
        """Whether the key and the value are each parsed from their field."""
        sides = zip(self.indices, self.dtypes, strict=True)
        return [index != LINE_NUMBER and dtype is not string for index, dtype in sides]

    @property
    def keeps_blanks(self) -> bool:
        return self.blank_lines == b"keep"

    @property
    def is_split(self) -> bool:
        return max(self.indices) >= 0

    @property
    def separator(self) -> bytes:
        """What ends a field. A line that is not split is one field."""
        return self.delimiter if self.is_split else b"\n"

    @property
    def joins_spaces(self) -> bool:
        """Whether a run of delimiters counts as one."""
        return self.is_split and self.strip == 1 and self.delimiter == b" "

    def regroup(self, fields: list[bytes]) -> list[bytes]:
        """Apply `strip` and `maxsplit` to a row that was split at every delimiter."""
        joins_spaces = self.joins_spaces
        if not joins_spaces and self.maxsplit < 0:
            return fields
        starts = [n for n, field in enumerate(fields) if field or not joins_spaces]
        if not 0 <= self.maxsplit < len(starts):
            return [fields[n] for n in starts]
        rest = self.delimiter.join(fields[starts[self.maxsplit] :])
        return [fields[n] for n in starts[: self.maxsplit]] + [rest]
