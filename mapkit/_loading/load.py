"""`mapkit.load`."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any, TypeVar, overload

from mapkit._base import attrs
from mapkit._base.memory_errors import translates_memory_errors
from mapkit._base.progress import Progress, reporting
from mapkit._loading.resharding import load_shard, total_max_size
from mapkit._loading.sharing import map_for_sharing
from mapkit._loading.single_file import read_file
from mapkit._saving.file_format import as_path
from mapkit._saving.manifest import Checkpoint
from mapkit._saving.saveable import Saveable
from mapkit.errors import FailedPreconditionError, InvalidArgumentError

_Loaded = TypeVar("_Loaded", bound=Saveable)

if TYPE_CHECKING:

    @overload
    def load(
        path: str | bytes | os.PathLike[Any],
        mmap: bool = False,
        *,
        cls: type[_Loaded],
        verify: bool = True,
        progress: Progress = None,
    ) -> _Loaded: ...
    @overload
    def load(
        path: str | bytes | os.PathLike[Any],
        mmap: bool = False,
        *,
        cls: None = None,
        verify: bool = True,
        progress: Progress = None,
    ) -> Any: ...


@translates_memory_errors
def load(
    path: str | bytes | os.PathLike[Any],
    mmap: bool = False,
    *,
    cls: type[Saveable] | None = None,
    verify: bool = True,
    progress: Progress = None,
) -> Any:
    """Load a saved table, vocabulary, embedding or layer. No code from the file is run.

    Parameters
    ----------
    path : str, bytes or path-like
        A file that `save` wrote, or the folder of a sharded checkpoint, whose shards are merged.
    mmap : bool, default False
        Memory-map the file instead of reading it. The result is read-only, and shares its pages
        with other processes.
    cls : type, optional
        The class that the file must hold, such as `mk.Embedding`, or a base class such as
        `mk.lookup.Table`. Type checkers take it as the type of the result.
    verify : bool, default True
        With False, a mapped file opens at once, and only its header and settings are checked. A
        file that is not mapped is always verified as it is read.
    progress : bool or callable, optional
        True draws a tqdm bar on standard error. A function is called with `(done, total)`,
        in entries.

    Returns
    -------
    object
        An instance of the mapkit class that was saved. A sharded checkpoint gives a
        MutableHashTable or an Embedding.

    Raises
    ------
    NotFoundError
        If `path` does not exist.
    DataLossError
        If the file is damaged, was not saved by mapkit, or has a newer format.
    FailedPreconditionError
        If `path` cannot be opened, or is neither a regular file nor a checkpoint.
    InvalidArgumentError
        If the file does not hold a `cls`, or `mmap` is used with a sharded checkpoint.

    Examples
    --------
    >>> mk.lookup.Vocabulary.from_corpus([["to", "be"]]).save("words.safetensors")
    >>> mk.load("words.safetensors", mmap=True)[["be", "or"]]
    array([ 1, -1])
    >>> mk.load("words.safetensors", cls=mk.lookup.Vocabulary).keys()
    array(['to', 'be'], dtype=object)
    """
    verify = attrs.read_bool(verify, "verify")
    if cls is not None and not (isinstance(cls, type) and issubclass(cls, Saveable)):
        raise InvalidArgumentError(
            f"cls must be the class of a table, an embedding or a layer, got {cls!r:.60}"
        )
    with reporting(progress, "Loading"):
        if os.path.isdir(as_path(path)):
            loaded = _load_shards(path, mmap)
        else:
            loaded = map_for_sharing(path, verify) if mmap else read_file(path)
    if cls is not None and not isinstance(loaded, cls):
        raise InvalidArgumentError(
            f"{as_path(path)} loads as {type(loaded).__name__}, but cls is {cls.__name__}"
        )
    return loaded


def _load_shards(directory: Any, mmap: bool) -> Any:
    try:
        checkpoint = Checkpoint.read(directory)
    except FailedPreconditionError as error:
        raise FailedPreconditionError(f"{error}, and it is not a regular file") from None
    if mmap:
        raise InvalidArgumentError("Shards cannot be mapped: load them, and save them as one file")
    return load_shard(checkpoint, 0, 1, total_max_size(checkpoint))
