"""Reads the parts of a `.keras` file, within limits. Nothing is unpacked under its own name."""

import errno
import importlib
import os
import shutil
import stat
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from mapkit._base.dtypes import Array
from mapkit._base.limits import parse_json
from mapkit._saving.state import restoring
from mapkit.errors import DataLossError, FailedPreconditionError, NotFoundError

MOST_CONFIG_BYTES = 64 << 20
MOST_NESTS = 2_000_000  # lists and objects in the config; each takes 30 times its bytes, parsed
MOST_VOCABULARY_BYTES = 256 << 20  # the total for all layers
MOST_EXPANSION = 100  # the compression ratio allowed for weights over MOST_VOCABULARY_BYTES
_VOCABULARY, _WEIGHTS = "vocabulary.txt", "model.weights.h5"
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, OSError)


class Archive:
    """An open `.keras` file. Its methods raise ValueError for damaged content."""

    def __init__(self, path: str, file: zipfile.ZipFile, resources: ExitStack) -> None:
        self.path, self._file, self._resources = path, file, resources
        self._weights: Any = None
        self._members = {each.filename.replace("\\", "/"): each for each in file.infolist()}
        self._vocabularies = {
            name.removeprefix("assets/").removesuffix(_VOCABULARY): each
            for name, each in self._members.items()
            if name.startswith("assets/") and name.endswith(f"/{_VOCABULARY}")
        }
        # TextVectorization saves its vocabulary twice, and only the outer copy is read.
        self.folders = {each for each in self._vocabularies if not each.endswith("_lookup_layer/")}
        for member in self._members.values():
            with self._opened(member):  # zipfile checks the name here, so a damaged one raises
                pass
        size = sum(self._vocabularies[folder].file_size for folder in self.folders)
        self.require_within("its vocabularies' bytes", size, MOST_VOCABULARY_BYTES)

    def require_within(self, what: str, count: int, limit: int) -> None:
        if count > limit:
            raise DataLossError(f"{self.path}: {what} are {count:,}, over the limit of {limit:,}")

    def _member(self, name: str) -> zipfile.ZipInfo:
        if name not in self._members:
            raise ValueError(f"it has no {name}")
        return self._members[name]

    @contextmanager
    def _opened(self, member: zipfile.ZipInfo) -> Iterator[Any]:
        # zipfile puts no bound on what bzip2 or LZMA expand to.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError("it is compressed by a method other than deflate")
        try:
            with self._file.open(member) as stream:
                yield stream
        except _ZIP_ERRORS as error:
            if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
                raise  # the machine's fault, such as a full disk
            raise ValueError(f"{member.filename!r:.200} cannot be read: {error!r:.200}") from None

    def _read(self, member: zipfile.ZipInfo) -> bytes:
        with self._opened(member) as stream:
            content: bytes = stream.read(member.file_size + 1)  # to its end, for the checksum
        return content

    def config(self) -> Any:
        member = self._member("config.json")
        self.require_within("its config's bytes", member.file_size, MOST_CONFIG_BYTES)
        text = self._read(member)
        self.require_within(
            "its config's brackets", text.count(b"{") + text.count(b"["), MOST_NESTS
        )
        return parse_json(text)

    def vocabulary(self, folder: str) -> bytes:
        return self._read(self._vocabularies[folder])

    def idf_weights(self, folder: str, most: int) -> Array:
        """Read the idf weights of the layer in `folder`. More than `most` is an error."""
        h5py = _import_h5py()
        try:
            node = self._open_weights(h5py)
            for name in f"{folder}vars/idf_weights".split("/"):
                # Other kinds of link, like the storage refused below, could name a file or plugin.
                if not isinstance(node.get(name, getlink=True), h5py.HardLink):
                    raise ValueError(f"{_WEIGHTS} has no idf_weights in {folder!r:.200}")
                node = node[name]
            if node.external or node.is_virtual or node.chunks or node.dtype.kind != "f":
                raise ValueError("its idf_weights are not a plain array of floats")
            self.require_within("a layer's idf_weights", node.size, most)
            weights: Array = node[...]
        except (AttributeError, RuntimeError) as error:
            raise ValueError(f"{_WEIGHTS} cannot be read: {error!r:.200}") from None
        return weights

    def _open_weights(self, h5py: Any) -> Any:
        if self._weights is None:
            member = self._member(_WEIGHTS)
            packed = min(member.compress_size, os.path.getsize(self.path))
            limit = max(MOST_VOCABULARY_BYTES, MOST_EXPANSION * packed)
            self.require_within("its weights' bytes", member.file_size, limit)
            # HDF5 needs to seek, and the copy has passed its checksum before HDF5 sees it.
            copy = self._resources.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            with self._opened(member) as stream:
                shutil.copyfileobj(stream, copy)
            try:
                self._weights = self._resources.enter_context(h5py.File(copy, "r"))
            except OSError:
                raise ValueError(f"{_WEIGHTS} is not HDF5") from None
        return self._weights


def _import_h5py() -> Any:
    try:
        return importlib.import_module("h5py")
    except ImportError:
        raise FailedPreconditionError(
            "Keras saves adapted tf_idf weights as HDF5; run `pip install h5py` to read them"
        ) from None


@contextmanager
def open_archive(path: str) -> Iterator[Archive]:
    """Within the block, an error that bad content can cause becomes a DataLossError."""
    with ExitStack() as resources:
        try:
            if not stat.S_ISREG(os.stat(path).st_mode):  # a pipe would block
                raise FailedPreconditionError(
                    f"{path} is not a regular file; save the model with model.save('name.keras')"
                )
            stream = resources.enter_context(open(path, "rb"))
        except FileNotFoundError:
            raise NotFoundError(f"{path}; No such file or directory") from None
        except OSError as error:
            raise FailedPreconditionError(f"{path}; {error.strerror}") from None
        try:
            file = resources.enter_context(zipfile.ZipFile(stream))
        except (*_ZIP_ERRORS, ValueError):
            raise DataLossError(
                f"{path} is not a .keras file, or is damaged. For a model in another format, load "
                "it in Keras, and save it with model.save('name.keras')"
            ) from None
        with restoring(path):
            yield Archive(path, file, resources)
