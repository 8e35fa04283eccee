"""`mapkit.load`."""

import os
import warnings
from contextlib import closing
from typing import Any

import mapkit._embedding.embedding
import mapkit.lookup  # noqa: F401  (these register the kinds of table)
from mapkit._base.progress import Progress, reporting
from mapkit._lookup.saved_form import can_be_mapped
from mapkit._saving.file_format import SavedFile, as_path
from mapkit._saving.saveable import KINDS, Saveable, restoring
from mapkit._saving.state import State
from mapkit.errors import DataLossError, FailedPreconditionError, InvalidArgumentError


def load(
    path: str | bytes | os.PathLike[Any], mmap: bool = False, *, progress: Progress = None
) -> Any:
    """Open what `save` wrote. Loading runs no code from the file.

    With `mmap`, the result is read-only, opens at once and shares its pages with other processes.
    Its entries are then checked against their bounds as they are used, but not their checksums.
    """
    if os.path.isdir(as_path(path)):
        with reporting(progress, "Loading"):
            return _load_shards(path, mmap)
    with closing(SavedFile(path)) as file, restoring(file.path), reporting(progress, "Loading"):
        if not mmap:
            return _restore_verified(file, file.state())
        mapped = file.map()
        if can_be_mapped(mapped.state):
            loaded = class_of(file)._from_state(mapped.state)
            loaded._file = mapped
            from mapkit._loading.sharing import send_by_name

            send_by_name(type(loaded))
            return loaded
        unmapped = file.state().without_index()
        unmapped.mapped_from = file.path  # read-only, like any table that was loaded with mmap
        loaded = _restore_verified(file, unmapped)
    warnings.warn(
        f"{file.path} has no index that this mapkit can map, so it was loaded into private memory. "
        "Unless its keys are vectors of strings, saving it again mends that.",
        stacklevel=2,
    )
    return loaded


def _load_shards(directory: Any, mmap: bool) -> Any:
    from mapkit._loading.resharding import load_shard
    from mapkit._saving.manifest import Checkpoint

    try:
        checkpoint = Checkpoint.read(directory)
    except FailedPreconditionError as error:
        raise FailedPreconditionError(f"{error}, and it is not a regular file") from None
    if mmap:
        raise InvalidArgumentError("Shards cannot be mapped: load them, and save them as one file")
    return load_shard(checkpoint, 0, 1)


def class_of(file: SavedFile) -> type[Saveable]:
    if file.kind not in KINDS:
        raise DataLossError(f"{file.path} holds a {file.kind!r:.60}; upgrade mapkit to open it")
    return KINDS[file.kind]


def _restore_verified(file: SavedFile, state: State) -> Saveable:
    with file.verifying():
        return class_of(file)._from_state(state)
