"""Finds the class that saved a file."""

import mapkit._embedding.embedding
import mapkit._lookup.mutable
import mapkit._lookup.static
import mapkit._lookup.vocabulary
import mapkit.preprocessing  # noqa: F401  (importing a class registers it)
from mapkit._saving.file_format import SavedFile
from mapkit._saving.saveable import KINDS, Saveable
from mapkit.errors import DataLossError


def class_of(file: SavedFile) -> type[Saveable]:
    if file.kind not in KINDS:
        raise DataLossError(f"{file.path} holds a {file.kind!r:.60}; upgrade mapkit to open it")
    return KINDS[file.kind]


def setting_arrays(file: SavedFile) -> list[str]:
    """The small arrays that describe a table, such as its default, and hold none of its entries."""
    arrays = class_of(file)._saved_arrays(file.state())
    return [name for a in arrays if a.is_setting for name in a.stored_names]
