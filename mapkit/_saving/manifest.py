"""A checkpoint of shards: a folder with a file for each shard, and a manifest. It needs no Ray."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from mapkit._base.limits import parse_json, read_regular_file
from mapkit._saving.access import Access
from mapkit._saving.atomic import writing
from mapkit._saving.file_format import SavedFile, as_path, require_no_delta
from mapkit._saving.state import check_version, restoring
from mapkit.errors import AlreadyExistsError, DataLossError, FailedPreconditionError, NotFoundError

_MANIFEST, _FORMAT, _VERSION = "manifest.json", "mapkit-shards", 1
_LONGEST_MANIFEST = 1 << 24


@dataclass(frozen=True)
class Checkpoint:
    folder: str
    files: dict[str, str]  # each shard's file name, in order, and the checksum of its header

    @classmethod
    def read(cls, directory: Any) -> "Checkpoint":
        folder = os.path.abspath(as_path(directory))
        path = os.path.join(folder, _MANIFEST)
        if not os.path.isfile(path):
            error = FailedPreconditionError if os.path.exists(folder) else NotFoundError
            raise error(f"{folder} is no checkpoint of shards: there is no {_MANIFEST} in it")
        with restoring(path):
            manifest = dict(parse_json(read_regular_file(path, _LONGEST_MANIFEST)))
            if manifest.get("format") != _FORMAT:
                raise DataLossError(f"{path} is not a manifest that mapkit wrote")
            check_version(manifest["format_version"], path)
            files = {str(each["file"]): each["header_checksum"] for each in manifest["shards"]}
            # Each name holds its shard's number and the count, which reveals a missing or misplaced
            # file.
            token = next(iter(files), "").partition(".")[0]
            if not token.isalnum() or list(files) != file_names(token, len(files)):
                raise ValueError("it does not list one whole set of shards")
        return cls(folder, files)

    def file_of(self, shard: int) -> SavedFile:
        name, checksum = list(self.files.items())[shard]
        path = os.path.join(self.folder, name)
        try:
            file = SavedFile(path)
        except NotFoundError:
            raise DataLossError(f"{path}, which the manifest lists, is missing") from None
        if file.checksum != checksum:
            file.close()
            raise DataLossError(f"{path} is damaged: it is not the file that the manifest lists")
        return file

    @contextmanager
    def open(self, shard: int) -> Iterator[SavedFile]:
        with closing(self.file_of(shard)) as file, restoring(file.path):
            yield file

    def commit(self) -> None:
        """Write the manifest, and only then delete the files of the previous checkpoint."""
        require_replaceable(self.folder)
        previous = _files_in_manifest(self.folder)
        shards = [{"file": name, "header_checksum": crc} for name, crc in self.files.items()]
        manifest = {"format": _FORMAT, "format_version": _VERSION, "shards": shards}
        with writing(os.path.join(self.folder, _MANIFEST)) as file:
            file.write(json.dumps(manifest, indent=1).encode())
        delete_unlisted(self.folder, previous)


def require_replaceable(folder: str) -> None:
    """Refuse a folder in which a checkpoint would replace a delta, or another program's file."""
    path = os.path.join(folder, _MANIFEST)
    if names := _files_in_manifest(folder):
        require_no_delta(os.path.join(folder, names[0]))
    with suppress(OSError, ValueError, TypeError, LookupError):
        if parse_json(read_regular_file(path, _LONGEST_MANIFEST))["format"] == _FORMAT:
            return
    if os.path.lexists(path):
        raise AlreadyExistsError(
            f"{path} is not a manifest that mapkit can read, so a checkpoint will not replace it; "
            "save to another folder"
        )


def sources(saved: int, shard: int, count: int) -> range:
    """Which of the `saved` shards may hold keys of `shard`, once there are `count` shards."""
    return range(shard * saved // count, -(-(shard + 1) * saved // count))


def file_names(token: str, count: int) -> list[str]:
    return [f"{token}.{shard}-of-{count}.safetensors" for shard in range(count)]


def save_shard(save: Callable[[str, Access | None], None], path: str) -> str:
    """Save to one of `file_names`, and return the checksum for the manifest."""
    folder, name = os.path.split(path)
    shard, count = map(int, name.split(".")[1].split("-of-"))
    save(path, _previous_access(folder, shard, count))
    with closing(SavedFile(path)) as file:
        return file.checksum


def _previous_access(folder: str, shard: int, count: int) -> Access | None:
    """The access of the files that now hold this shard's keys, or else that of the manifest."""
    names, found = _files_in_manifest(folder), set()
    for each in sources(len(names), shard, count):
        with suppress(FileNotFoundError):
            found.add(Access.of(os.path.join(folder, names[each])))
    if len(found) > 1:
        raise FailedPreconditionError(
            f"Cannot save to {folder} with another number of shards: its files differ in owner, "
            "group or permissions, and their keys would be mixed. Save to a new folder instead."
        )
    with suppress(FileNotFoundError):
        return found.pop() if found else Access.of(os.path.join(folder, _MANIFEST))
    return None


def _files_in_manifest(folder: str) -> list[str]:
    try:
        return list(Checkpoint.read(folder).files)
    except (DataLossError, FailedPreconditionError, NotFoundError):
        return []


def delete_unlisted(folder: str, names: list[str]) -> None:
    """Delete the files in `names` that the manifest does not list. An I/O error ends it quietly."""
    with suppress(OSError):
        for name in set(names) - set(_files_in_manifest(folder)):
            with suppress(FileNotFoundError):
                os.unlink(os.path.join(folder, name))
