"""Opens one saved file."""

from contextlib import closing
from typing import Any

from mapkit._base.messages import warn_user
from mapkit._loading.classes import class_of, setting_arrays
from mapkit._lookup.saved_form import can_be_mapped
from mapkit._saving.file_format import SavedFile
from mapkit._saving.state import restoring


def read_file(path: Any) -> Any:
    with closing(SavedFile(path)) as file, restoring(file.path), file.verifying():
        return class_of(file)._from_state(file.state())


def map_file(path: Any, verify: bool, verified: tuple[int, ...] | None = None) -> Any:
    """Map a saved file. If its identity equals `verified`, its checksums are not read again."""
    with closing(SavedFile(path)) as file, restoring(file.path):
        mapped = file.map(setting_arrays(file), verify)
        if can_be_mapped(mapped.state):
            if verify and file.identity != verified:
                with file.verifying():
                    file.verify(set(file.arrays) - {"index"})
            loaded: Any = class_of(file)._from_state(mapped.state)
            loaded._file = mapped
            return loaded
        unmapped = file.state().without_index()
        unmapped.mapped_from = file.path  # read-only, like any table that was loaded with mmap
        with file.verifying():
            loaded = class_of(file)._from_state(unmapped)
    warn_user(
        f"{file.path} has no index that this mapkit can map, so it was loaded into private memory. "
        "Unless it is a layer or its keys are vectors of strings, saving it again mends that."
    )
    return loaded
