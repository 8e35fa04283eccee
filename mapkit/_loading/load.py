"""`mapkit.load`."""

import os
from typing import Any

from mapkit._base.progress import Progress, reporting
from mapkit._loading.resharding import load_shard
from mapkit._loading.sharing import map_for_sharing
from mapkit._loading.single_file import read_file
from mapkit._saving.file_format import as_path
from mapkit._saving.manifest import Checkpoint
from mapkit.errors import FailedPreconditionError, InvalidArgumentError


def load(
    path: str | bytes | os.PathLike[Any], mmap: bool = False, *, progress: Progress = None
) -> Any:
    """Open what `save` wrote. Loading runs no code from the file.

    With `mmap`, the result is read-only, opens at once and shares its pages with other processes.
    Its entries are then checked against their bounds as they are used, but not their checksums.
    """
    with reporting(progress, "Loading"):
        if os.path.isdir(as_path(path)):
            return _load_shards(path, mmap)
        return map_for_sharing(path) if mmap else read_file(path)


def _load_shards(directory: Any, mmap: bool) -> Any:
    try:
        checkpoint = Checkpoint.read(directory)
    except FailedPreconditionError as error:
        raise FailedPreconditionError(f"{error}, and it is not a regular file") from None
    if mmap:
        raise InvalidArgumentError("Shards cannot be mapped: load them, and save them as one file")
    return load_shard(checkpoint, 0, 1)
