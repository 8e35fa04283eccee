"""Tells the files that `generate` wrote from all others, which it must leave alone."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path

from mapkit._base.paths import ProjectPaths

STAMP = "Written by `mapkit generate`"
# JSON has no comments, so the case files are listed in this file beside them.
CASE_LIST = "generated.txt"
_SOURCES = "# Digest of the spec and the reference: "


def case_list(names: Iterable[str], project: ProjectPaths) -> str:
    heading = f"# {STAMP}, which replaces and removes only these case files."
    return "\n".join([heading, _SOURCES + _digest_of_sources(project), *sorted(names)]) + "\n"


def has_stale_cases(project: ProjectPaths) -> bool:
    """Whether the spec or the reference changed after the cases. 0.2.0's cases cannot tell."""
    listing = project.cases / CASE_LIST
    lines = listing.read_text("utf-8", "replace").splitlines() if was_generated(listing) else []
    stated = [line for line in lines if line.startswith(_SOURCES)]
    return bool(stated) and stated != [_SOURCES + _digest_of_sources(project)]


def _digest_of_sources(project: ProjectPaths) -> str:
    reference = project.folder_of(project.modules.reference)
    digest = hashlib.sha256()
    for path in sorted(project.spec.glob("[!.]*.y*ml")) + sorted(reference.glob("[!.]*.py")):
        if path.is_file():  # git may have changed its line ends
            digest.update(os.fsencode(path.name) + path.read_bytes().replace(b"\r\n", b"\n"))
    return digest.hexdigest()[:16]


def was_generated(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    if path.suffix == ".json":
        listing = path.with_name(CASE_LIST)
        return was_generated(listing) and path.name.encode() in listing.read_bytes().splitlines()
    with path.open("rb") as file:
        return file.readline(200).lstrip(b"#<!- ").startswith(STAMP.encode())
