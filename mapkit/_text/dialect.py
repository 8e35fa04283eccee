"""How a file's lines are split into fields, and which of them are read."""

from dataclasses import dataclass
from typing import AnyStr

NOT_GIVEN = -1  # of `skip_lines`, `maxsplit` and `strip`: the checks then look for a need of it


@dataclass(frozen=True)
class Dialect:
    indices: tuple[int, int]  # of the key and the value
    are_numbers: tuple[bool, bool]  # whether each is parsed from its field
    delimiter: bytes
    maxsplit: int
    strip: int
    keeps_blanks: bool

    @property
    def is_split(self) -> bool:
        return max(self.indices) >= 0

    @property
    def joins_spaces(self) -> bool:
        """Whether a run of delimiters counts as one."""
        return self.is_split and self.strip == 1 and self.delimiter == b" "

    def regroup(self, fields: list[AnyStr], delimiter: AnyStr) -> list[AnyStr]:
        """Apply `strip` and `maxsplit` to a row that was split at every delimiter."""
        if not self.joins_spaces and self.maxsplit == NOT_GIVEN:
            return fields
        starts: list[int] = [n for n, field in enumerate(fields) if field or not self.joins_spaces]
        if not 0 <= self.maxsplit < len(starts):
            return [fields[n] for n in starts]
        rest = delimiter.join(fields[starts[self.maxsplit] :])
        return [fields[n] for n in starts[: self.maxsplit]] + [rest]
