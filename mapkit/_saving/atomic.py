"""Writes a file atomically, so that a kill or a power cut never leaves a partial file."""

import errno
import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import BinaryIO

from mapkit._saving.access import Access
from mapkit.errors import AlreadyExistsError, FailedPreconditionError


@contextmanager
def writing(
    path: str, access: Access | None = None, *, replaces: bool = True
) -> Iterator[BinaryIO]:
    """Yield a temporary file that becomes `path` when the block succeeds.

    The file gets `access`, or else the access of the file that it replaces. If `path` is a symlink,
    its target is replaced. With `replaces=False`, an existing `path` is an error.
    """
    target = os.path.realpath(path)
    folder = os.path.dirname(target)
    draft = _temporary_path(folder)
    try:
        exists = os.path.exists(target)
        if path.endswith(os.sep) or (exists and not os.path.isfile(target)):
            raise FailedPreconditionError(f"Cannot save to {path}: it is not a regular file")
        if access is None and exists:
            access = Access.of(target)
        with _create_with(access, draft, path) if access else _create(draft, 0o666) as file:
            yield file
            file.flush()
            _sync(file.fileno())
        if replaces:
            os.replace(draft, target)
        else:
            _move_to_new_name(draft, path)
    except BaseException as error:
        with suppress(OSError):
            os.unlink(draft)
        if isinstance(error, OSError) and error.errno:
            # Name the user's path in the error, instead of the temporary file.
            raise OSError(error.errno, error.strerror, path) from None
        raise
    sync_folder(folder)


@contextmanager
def new_folder(path: str) -> Iterator[str]:
    """Yield a temporary folder that becomes `path` when the block succeeds."""
    require_absent(path)
    parent = os.path.dirname(path)
    os.makedirs(draft := _temporary_path(parent))
    try:
        yield draft
        try:
            os.rename(draft, path)  # this fails if `path` exists, unless it is an empty folder
        except OSError:
            require_absent(path)
            raise
    except BaseException:
        shutil.rmtree(draft, ignore_errors=True)
        raise
    sync_folder(parent)


def require_absent(path: str) -> None:
    if os.path.lexists(path):
        raise AlreadyExistsError(
            f"{path} already exists, and a delta replaces nothing; give each one a new name"
        )


def _temporary_path(folder: str) -> str:
    return os.path.join(folder, f".mapkit-{os.urandom(8).hex()}.tmp")


def _move_to_new_name(draft: str, path: str) -> None:
    try:
        os.link(draft, path)  # unlike a rename, this fails if the name has been taken meanwhile
    except OSError:  # either the name is taken, or the mount has no hard links
        require_absent(path)
        os.rename(draft, path)
    else:
        os.unlink(draft)


def _create_with(access: Access, draft: str, path: str) -> BinaryIO:
    """Create an empty file with the given access.

    It starts private, because anyone who opened it early could read all that is written later. Some
    mounts accept a mode only at creation, so a second attempt creates it with the final mode.
    """
    with ExitStack() as opened:
        file = opened.enter_context(_create(draft, access.mode & 0o600))
        try:
            access.give_to(file.fileno())
        except OSError as error:
            file.close()
            os.unlink(draft)
            file = opened.enter_context(_create(draft, access.mode))
            if Access.of(file.fileno()) != access:
                raise FailedPreconditionError(
                    f"Cannot save to {path} without changing who may use the file that it replaces "
                    f"(owner {access.owner}, group {access.group}, mode {access.mode:04o}): "
                    f"{error.strerror}. Save to a new path instead."
                ) from None
        opened.pop_all()
    return file


def _create(path: str, mode: int) -> BinaryIO:
    return open(path, "xb", opener=partial(os.open, mode=mode))


def sync_folder(folder: str) -> None:
    with suppress(OSError):  # some file systems cannot sync a folder; the file is saved anyway
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            _sync(descriptor)
        finally:
            os.close(descriptor)


def _sync(descriptor: int) -> None:
    """Flush a file to disk. macOS needs F_FULLFSYNC for that, which some mounts do not support."""
    if hasattr(fcntl, "F_FULLFSYNC"):
        try:
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
        except OSError as error:
            if error.errno not in (errno.ENOTSUP, errno.EOPNOTSUPP, errno.EINVAL, errno.ENOTTY):
                raise
    os.fsync(descriptor)
