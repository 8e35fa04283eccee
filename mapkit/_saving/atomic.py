"""Replaces a file in one step, so that a kill, a full disk or a power cut spares the old one."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

from mapkit.errors import FailedPreconditionError


@contextmanager
def replacing(path: str) -> Iterator[BinaryIO]:
    """A file to write. It keeps the old one's permissions, and a link to that stays a link."""
    target = os.path.realpath(path)
    folder = os.path.dirname(target)
    draft = os.path.join(folder, f".mapkit-{os.urandom(8).hex()}.tmp")
    try:
        old = os.stat(target) if os.path.exists(target) else None
        if path.endswith(os.sep) or (old and not stat.S_ISREG(old.st_mode)):
            raise FailedPreconditionError(f"Cannot save to {path}: it is not a regular file")
        with open(draft, "xb") as file:
            if old:
                with suppress(OSError):  # only root may give a file away
                    os.fchown(file.fileno(), old.st_uid, old.st_gid)
                os.fchmod(file.fileno(), stat.S_IMODE(old.st_mode))
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    except BaseException as error:
        with suppress(OSError):
            os.unlink(draft)
        if isinstance(error, OSError) and error.errno:
            raise OSError(
                error.errno, error.strerror, path
            ) from None  # the draft's name is no help
        raise
    sync_folder(folder)


def sync_folder(folder: str) -> None:
    with suppress(OSError):  # some file systems cannot, and the new file is in place already
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
