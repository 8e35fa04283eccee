"""Tells the files that `generate` wrote from all others, which it must leave alone."""

from collections.abc import Iterable
from pathlib import Path

STAMP = "Written by `mapkit generate`"
# JSON has no comments, so the case files are listed in this file beside them.
CASE_LIST = "generated.txt"


def case_list(names: Iterable[str]) -> str:
    lines = [f"# {STAMP}, which replaces and removes only these case files.", *sorted(names)]
    return "\n".join(lines) + "\n"


def was_generated(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    if path.suffix == ".json":
        listing = path.with_name(CASE_LIST)
        return was_generated(listing) and path.name.encode() in listing.read_bytes().splitlines()
    with path.open("rb") as file:
        return file.readline(200).lstrip(b"#<!- ").startswith(STAMP.encode())
