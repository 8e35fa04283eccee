"""Lets multiprocessing send a worker a mapped file's name, in place of its entries."""

from contextlib import closing
from typing import Any, NoReturn

from mapkit._loading.single_file import map_file
from mapkit._saving.file_format import SavedFile
from mapkit._saving.saveable import Saveable
from mapkit.errors import FailedPreconditionError


def map_for_sharing(path: Any, verify: bool, verified: tuple[int, ...] | None = None) -> Any:
    from multiprocessing.reduction import ForkingPickler  # noqa: PLC0415  (slow to import)

    table = map_file(path, verify, verified)
    ForkingPickler.register(type(table), _reduce)
    return table


def _reduce(table: Saveable) -> Any:
    if hasattr(table, "_file") and _is_unchanged(table._file.real_path, table._file.checksum):
        file = table._file
        return _map_again, (file.real_path, file.checksum, file.verified), table.__getstate__()
    return table.__reduce__()


def _is_unchanged(path: str, checksum: str) -> bool:
    try:
        with closing(SavedFile(path)) as file:
            return file.checksum == checksum
    except (OSError, FailedPreconditionError):
        return False


def _map_again(path: str, checksum: str, verified: tuple[int, ...] | None) -> Any:
    try:
        loaded = map_for_sharing(path, verified is not None, verified)
    except (OSError, FailedPreconditionError):
        return _Replaced(path)
    return loaded if loaded._file.checksum == checksum else _Replaced(path)


class _Replaced:
    """Stands in for a table whose file changed in transit, and raises an error when it is used.

    Raising during unpickling instead would kill the worker and hang its pool.
    """

    def __init__(self, path: str) -> None:
        self._path = path

    def __getattr__(self, name: object) -> NoReturn:
        if name == "__setstate__":
            raise AttributeError(name)
        self()

    def __call__(self, *_: object, **__: object) -> NoReturn:
        raise FailedPreconditionError(
            f"{self._path} was replaced or removed while its table was on the way to this worker"
        )

    __getitem__ = __contains__ = __len__ = __call__
