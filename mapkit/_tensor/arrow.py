"""Reads Arrow data, and so pandas' and polars' columns, without importing any of them."""

from typing import Any, NamedTuple

import numpy as np

from mapkit._base import dtypes
from mapkit._base.dtypes import Array
from mapkit._native.arrow import Chunk, receive
from mapkit._native.tensor import Tensor, from_strings
from mapkit._native.text import strings
from mapkit._native.text.packing import pack_views
from mapkit._native.text.strings import Strings

_NUMBERS = dict(zip("csilCSILefg", dtypes.NUMERIC[1:12], strict=True))  # by Arrow's format
_OFFSETS: dict[str, np.dtype[Any]] = {"u": dtypes.int32, "z": dtypes.int32, "+l": dtypes.int32}
_OFFSETS |= {"U": dtypes.int64, "Z": dtypes.int64, "+L": dtypes.int64}
_VIEW_BYTES = 16


class _Part(NamedTuple):
    flat: Array | Strings
    nulls: Array | None  # one for each element of `flat`
    shape: tuple[int, ...]
    is_text: bool = False


def read_arrow(source: object) -> tuple[Tensor | Array, Array | None, bool]:
    """The data, where it is null, and whether it is text rather than bytes."""
    parts = [_read(chunk, 0, chunk.length) for chunk in receive(source)]
    parts = [part for part in parts if part.shape[0]] or parts[:1]
    flat, nulls, shape, is_text = parts[0] if len(parts) == 1 else _joined(parts)
    data = from_strings(flat, shape) if isinstance(flat, Strings) else flat.reshape(shape)
    return data, None if nulls is None else nulls.reshape(shape), is_text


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
    if start < 0 or start + count > chunk.length:
        raise ValueError("an Arrow list reaches outside its values")
    form, start = chunk.format, chunk.offset + start
    if form == "n":
        return _Part(np.full(count, None), np.ones(count, bool) if count else None, (count,))
    has_nulls = chunk.null_count != 0 and chunk.has_buffer(0)
    nulls = ~_bits(chunk, 0, start, count) if has_nulls else None
    nulls = nulls if nulls is not None and nulls.any() else None
    if form.startswith(("+w:", "+l", "+L")):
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
    if form in ("vu", "vz"):
        views = chunk.buffer(1, dtypes.uint8, start * _VIEW_BYTES, count * _VIEW_BYTES)
        sizes = chunk.buffer(
            chunk.buffer_count - 1, dtypes.int64, 0, max(chunk.buffer_count - 3, 0)
        )
        buffers = [chunk.buffer(2 + i, dtypes.uint8, 0, size) for i, size in enumerate(sizes)]
        return pack_views(views, buffers, nulls)
    hint = "pass one column" if form == "+s" else "cast it to numbers or strings"
    raise TypeError(f"the Arrow type {form!r} is not supported; {hint}")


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
    count, nulls, values = len(indices.flat), indices.nulls, dictionary.flat
    positions = (indices.flat if nulls is None else np.where(nulls, 0, indices.flat)).astype(
        np.int64
    )
    if len(values) == 0 and nulls is not None and nulls.all():
        values = _one_blank(values)
    if count and not 0 <= positions.min() <= positions.max() < len(values):
        raise ValueError("an index lies outside its Arrow dictionary")
    if dictionary.nulls is not None:
        nulls = dictionary.nulls[positions] | (False if nulls is None else nulls)
    if isinstance(values, Strings):
        return _Part(
            strings.take(*values.buffers(), positions), nulls, (count,), dictionary.is_text
        )
    return _Part(values[positions], nulls, (count,))


def _one_blank(like: Array | Strings) -> Array | Strings:
    if isinstance(like, Strings):
        return strings.borrow(np.zeros(0, np.uint8), np.zeros(2, np.int64))
    return np.zeros(1, like.dtype)
