"""`mapkit.load`."""

import os
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Any

import mapkit.lookup  # noqa: F401  (registers the kinds of table)
from mapkit._progress import Progress, reporting
from mapkit._saving.container import SavedFile
from mapkit._saving.entries import can_be_mapped
from mapkit._saving.saveable import KINDS, Saveable, restoring
from mapkit._saving.state import State
from mapkit.errors import DataLossError, FailedPreconditionError

_ENTRIES = ("keys", "values", "index")  # the arrays that grow with a table


def load(
    path: str | bytes | os.PathLike[Any], mmap: bool = False, *, progress: Progress = None
) -> Any:
    """Open what `save` wrote. Loading runs no code from the file.

    With `mmap`, the result is read-only, opens at once and shares its pages with other processes.
    Its entries are then checked against their bounds as they are used, but not their checksums.
    """
    with closing(SavedFile(path)) as file, restoring(file.path), reporting(progress, "Loading"):
        if file.kind not in KINDS:
            raise DataLossError(f"{file.path} holds a {file.kind!r:.60}; upgrade mapkit to open it")
        if not mmap:
            return _restore_verified(file, file.state())
        state = file.mapped_state()
        if can_be_mapped(state):
            file.verify(name for name in file.arrays if name.partition(".")[0] not in _ENTRIES)
            loaded = KINDS[file.kind]._from_state(state)
        else:
            loaded = _restore_verified(file, state)
            warnings.warn(
                f"{file.path} has no index that this mapkit can map, so it was loaded into private "
                "memory. Unless its keys are vectors of strings, saving it again mends that.",
                stacklevel=2,
            )
        _share_with_workers(loaded, file)
        return loaded


def _restore_verified(file: SavedFile, state: State) -> Saveable:
    """The checksums are compared on another thread meanwhile."""
    given_up = threading.Event()
    with ThreadPoolExecutor(1) as helper:
        try:
            verified = helper.submit(file.verify, file.arrays, lambda: not given_up.is_set())
            loaded = KINDS[file.kind]._from_state(state)
            verified.result()
        finally:
            given_up.set()
    return loaded


def _share_with_workers(loaded: Saveable, file: SavedFile) -> None:
    """multiprocessing then sends a worker the file's name, in place of its entries."""
    from multiprocessing.reduction import ForkingPickler

    loaded._file = os.path.realpath(file.path), file.checksum
    ForkingPickler.register(type(loaded), _reduce_for_worker)


def _is_unchanged(path: str, checksum: str) -> bool:
    try:
        with closing(SavedFile(path)) as file:
            return file.checksum == checksum
    except (OSError, FailedPreconditionError):
        return False


def _reduce_for_worker(table: Saveable) -> Any:
    if hasattr(table, "_file") and _is_unchanged(*table._file):
        return _map_again, table._file, vars(table) or None
    return table.__reduce__()


def _map_again(path: str, checksum: str) -> Any:
    loaded = load(path, mmap=True)
    if loaded._file[1] != checksum:
        raise FailedPreconditionError(f"{path} was replaced while a worker was opening it")
    return loaded
