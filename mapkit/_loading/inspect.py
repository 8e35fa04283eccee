"""`mapkit inspect`."""

import os
from collections.abc import Iterator
from contextlib import closing

from mapkit._base.messages import format_value
from mapkit._loading.classes import class_of, setting_arrays
from mapkit._lookup.saved_form import can_be_mapped
from mapkit._saving.file_format import SavedFile
from mapkit._saving.manifest import Checkpoint
from mapkit._saving.state import restoring


def describe_file(path: str) -> Iterator[str]:
    """Yield lines that describe the header, then verify every checksum, using little memory."""
    if os.path.isdir(path):  # of a sharded checkpoint or delta
        checkpoint = Checkpoint.read(path)
        for shard in range(count := len(checkpoint.files)):
            yield f"shard {shard} of {count}"
            yield from _describe(checkpoint.file_of(shard))
    else:
        yield from _describe(SavedFile(path))


def _describe(file: SavedFile) -> Iterator[str]:
    with closing(file), restoring(file.path):
        facts = {"class": file.kind, "format version": file.version, **file.settings}
        facts["file size"] = f"{file.nbytes:,} bytes"
        facts["arrays"] = ", ".join(
            f"{name} ({each.size:,} {each.dtype})" for name, each in sorted(file.arrays.items())
        )
        for name, value in facts.items():
            yield format_value(f"{name}: {value}".encode(errors="backslashreplace"))
        file.verify(file.arrays)
        state = file.outline(setting_arrays(file))
        if can_be_mapped(state):
            class_of(file)._from_state(state)  # for its checks of the settings
        yield "checksums: all match"
