"""Reads Arrow data, and so pandas' and polars' columns, without importing any of them."""

import json
from typing import Any, NamedTuple

import numpy as np

from mapkit._base import dtypes
from mapkit._base.dtypes import Array
from mapkit._base.messages import show
from mapkit._native.arrow import Chunk, receive
from mapkit._native.tensor import from_strings
from mapkit._native.text import strings
from mapkit._native.text.packing import pack_views
from mapkit._native.text.strings import Strings
from mapkit._tensor.column import Column

_NUMBERS = dict(zip("csilCSILefg", dtypes.NUMERIC[1:12], strict=True))  # by Arrow's format
_OFFSETS: dict[str, np.dtype[Any]] = {"u": dtypes.int32, "z": dtypes.int32, "+l": dtypes.int32}
_OFFSETS |= {"U": dtypes.int64, "Z": dtypes.int64, "+L": dtypes.int64}
_LISTS = ("+w:", "+l", "+L")
_FLAT = {*_NUMBERS, "n", "b", "u", "U", "z", "Z", "vu", "vz"}
_VIEW_BYTES = 16
# The types that are refused, by the start of their format.
_OTHER_TYPES = {"td": "dates", "tt": "times", "ts": "timestamps", "tD": "durations", "+m": "maps"}
_OTHER_TYPES |= {"ti": "intervals", "d:": "decimals", "+u": "unions", "+v": "list views"}
_OTHER_TYPES |= {"+r": "run-end encoded values", "_p": "128-bit integers"}
_CAST = "cast it to numbers or strings"
# An extension gives its storage another meaning, so only those that we know are read.
_EXTENSION, _EXTENSION_SETTINGS = b"ARROW:extension:name", b"ARROW:extension:metadata"
_BOOL8, _TENSOR = b"arrow.bool8", b"arrow.fixed_shape_tensor"
_KNOWN_EXTENSIONS = (_BOOL8, _TENSOR, b"arrow.json", b"arrow.uuid")


class _Part(NamedTuple):
    flat: Array | Strings
    nulls: Array | None  # one for each element of `flat`
    shape: tuple[int, ...]
    is_text: bool = False


def is_arrow(value: object) -> bool:
    return hasattr(value, "__arrow_c_array__") or hasattr(value, "__arrow_c_stream__")


def read_arrow(source: object) -> Column:
    parts = [_read(chunk, 0, chunk.length) for chunk in receive(source, _check_type)]
    parts = [part for part in parts if part.shape[0]] or parts[:1]
    flat, nulls, shape, is_text = parts[0] if len(parts) == 1 else _joined(parts)
    data = from_strings(flat, shape) if isinstance(flat, Strings) else flat.reshape(shape)
    return Column(data, None if nulls is None else nulls.reshape(shape), is_text)


def _check_type(chunk: Chunk) -> None:
    form, extension = chunk.format, chunk.metadata().get(_EXTENSION)
    if extension is not None and extension not in _KNOWN_EXTENSIONS:
        raise TypeError(f"a column of {show(extension)} is not supported; {_CAST}")
    inner = chunk.child() if form.startswith(_LISTS) else chunk.dictionary()
    if inner is not None:
        _check_type(inner)
    elif form == "+s":
        raise TypeError("it is a table or a struct; pass one column of it")
    elif not (form in _FLAT or form.startswith("w:")):
        kind = _OTHER_TYPES.get(form[:2], "this type")
        raise TypeError(f"a column of {kind} is not supported; {_CAST}")


def _joined(parts: list[_Part]) -> _Part:
    if len({part.shape[1:] for part in parts}) > 1:
        raise ValueError("its lists differ in length")
    texts = [part.flat for part in parts if isinstance(part.flat, Strings)]
    arrays = [part.flat for part in parts if not isinstance(part.flat, Strings)]
    nulls = None
    if any(part.nulls is not None for part in parts):
        masks = [np.zeros(len(p.flat), bool) if p.nulls is None else p.nulls for p in parts]
        nulls = np.concatenate(masks)
    shape = (sum(part.shape[0] for part in parts), *parts[0].shape[1:])
    flat = strings.concatenate(texts) if texts else np.concatenate(arrays)
    return _Part(flat, nulls, shape, parts[0].is_text)


def _read(chunk: Chunk, start: int, count: int) -> _Part:
    part, metadata = _read_storage(chunk, start, count), chunk.metadata()
    if metadata.get(_EXTENSION) == _BOOL8:
        return part._replace(flat=np.asarray(part.flat) != 0)
    if metadata.get(_EXTENSION) == _TENSOR:
        return _as_tensors(part, json.loads(metadata[_EXTENSION_SETTINGS]))
    return part


def _as_tensors(rows: _Part, settings: dict[str, Any]) -> _Part:
    """Each row is stored in `shape`, and means that with its axes in the order of `permutation`."""
    shape = settings["shape"]
    axes = settings.get("permutation") or range(len(shape))
    stored = np.arange(len(rows.flat)).reshape(rows.shape[0], *shape)
    positions = stored.transpose(0, *(axis + 1 for axis in axes))
    return _taken(rows, positions.ravel())._replace(shape=positions.shape)


def _taken(part: _Part, positions: Array) -> _Part:
    flat = part.flat
    flat = (
        strings.take(*flat.buffers(), positions) if isinstance(flat, Strings) else flat[positions]
    )
    nulls = None if part.nulls is None else part.nulls[positions]
    return _Part(flat, nulls, positions.shape, part.is_text)


def _read_storage(chunk: Chunk, start: int, count: int) -> _Part:
    if start < 0 or start + count > chunk.length:
        raise ValueError("an Arrow list reaches outside its values")
    form, start = chunk.format, chunk.offset + start
    if form == "n":
        return _Part(np.zeros(count, bool), np.ones(count, bool) if count else None, (count,))
    has_nulls = chunk.null_count != 0 and chunk.has_buffer(0)
    nulls = ~_bits(chunk, 0, start, count) if has_nulls else None
    nulls = nulls if nulls is not None and nulls.any() else None
    if form.startswith(_LISTS):
        return _read_lists(chunk, start, count, nulls)
    part = _Part(_read_flat(chunk, start, count, nulls), nulls, (count,), form in ("u", "U", "vu"))
    dictionary = chunk.dictionary()
    return part if dictionary is None else _decoded(part, _read(dictionary, 0, dictionary.length))


def _bits(chunk: Chunk, position: int, start: int, count: int) -> Array:
    octets = chunk.buffer(
        position, dtypes.uint8, start // 8, count and (start % 8 + count + 7) // 8
    )
    return np.unpackbits(octets, bitorder="little")[start % 8 :][:count].view(bool)


def _offsets(chunk: Chunk, start: int, count: int) -> Array:
    dtype = _OFFSETS[chunk.format]
    return chunk.buffer(1, dtype, start, count + 1) if count else np.zeros(1, dtype)


def _read_flat(chunk: Chunk, start: int, count: int, nulls: Array | None) -> Array | Strings:
    form = chunk.format
    if form in _NUMBERS:
        return chunk.buffer(1, _NUMBERS[form], start, count)
    if form == "b":
        return _bits(chunk, 1, start, count)
    if form in _OFFSETS:
        offsets = _offsets(chunk, start, count)
        first, last = int(offsets[0]), int(offsets[-1])
        return strings.borrow(chunk.buffer(2, dtypes.uint8, first, last - first), offsets)
    if form.startswith("w:"):
        width = int(form[2:])
        data = chunk.buffer(1, dtypes.uint8, start * width, count * width)
        return strings.borrow(data, np.arange(count + 1) * width)
    views = chunk.buffer(1, dtypes.uint8, start * _VIEW_BYTES, count * _VIEW_BYTES)
    sizes = chunk.buffer(chunk.buffer_count - 1, dtypes.int64, 0, max(chunk.buffer_count - 3, 0))
    buffers = [chunk.buffer(2 + i, dtypes.uint8, 0, size) for i, size in enumerate(sizes)]
    return pack_views(views, buffers, nulls)


def _read_lists(chunk: Chunk, start: int, count: int, nulls: Array | None) -> _Part:
    if chunk.format.startswith("+w:"):
        width = int(chunk.format[3:])
        first = start * width
    else:
        offsets = _offsets(chunk, start, count)
        first, width = int(offsets[0]), int(offsets[min(count, 1)] - offsets[0])
        if (np.diff(offsets) != width).any():
            raise ValueError("its lists differ in length, or one is null")
    inner = _read(chunk.child(), first, count * width)
    if nulls is not None:
        nulls = np.repeat(nulls, len(inner.flat) // count)
        inner = inner._replace(nulls=nulls if inner.nulls is None else nulls | inner.nulls)
    return inner._replace(shape=(count, width, *inner.shape[1:]))


def _decoded(indices: _Part, dictionary: _Part) -> _Part:
    if len(dictionary.shape) > 1 or isinstance(indices.flat, Strings):
        raise TypeError("an Arrow dictionary must map integers to numbers or strings")
    nulls = indices.nulls
    if len(dictionary.flat) == 0 and nulls is not None and nulls.all():
        dictionary = dictionary._replace(flat=_one_blank(dictionary.flat), nulls=None)
    codes = (indices.flat if nulls is None else np.where(nulls, 0, indices.flat)).astype(np.int64)
    if len(codes) and not 0 <= codes.min() <= codes.max() < len(dictionary.flat):
        raise ValueError("an index lies outside its Arrow dictionary")
    part = _taken(dictionary, codes)
    if nulls is None:
        return part
    return part._replace(nulls=nulls if part.nulls is None else nulls | part.nulls)


def _one_blank(like: Array | Strings) -> Array | Strings:
    if isinstance(like, Strings):
        return strings.borrow(np.zeros(0, np.uint8), np.zeros(2, np.int64))
    return np.zeros(1, like.dtype)
