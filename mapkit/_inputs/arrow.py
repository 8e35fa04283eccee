"""Reads Arrow data, and so pandas' and polars' columns, without importing any of them."""

import json
from typing import Any

import numpy as np

from mapkit._base import dtypes
from mapkit._base.dtypes import Array
from mapkit._base.messages import show
from mapkit._base.releases import require_release_of
from mapkit._base.times import is_time, time_dtype
from mapkit._inputs.column import Column, categorical
from mapkit._inputs.python_values import UNEVEN, time_column
from mapkit._native.arrow import Chunk, receive
from mapkit._native.tensor import Tensor, from_strings
from mapkit._native.text import strings
from mapkit._native.text.packing import pack_views
from mapkit._native.text.strings import Strings
from mapkit._tensor.selection import concatenate

NUMBER_FORMATS = dict(zip("csilCSILefg", dtypes.NUMERIC[1:12], strict=True))  # by Arrow's format
_OFFSETS: dict[str, np.dtype[Any]] = {"u": dtypes.int32, "z": dtypes.int32, "+l": dtypes.int32}
_OFFSETS |= {"U": dtypes.int64, "Z": dtypes.int64, "+L": dtypes.int64}
_LISTS = ("+w:", "+l", "+L")
_FLAT = {*NUMBER_FORMATS, "n", "b", "u", "U", "z", "Z", "vu", "vz"}
_UNITS = {"s": "s", "m": "ms", "u": "us", "n": "ns"}
_TIMES = {"tdD": "M8[D]", "tdm": "M8[ms]"}  # by the start of the format, which a zone may follow
_TIMES |= {f"ts{letter}": f"M8[{unit}]" for letter, unit in _UNITS.items()}
_TIMES |= {f"tD{letter}": f"m8[{unit}]" for letter, unit in _UNITS.items()}
_VIEW_BYTES = 16
# The types that are refused, by the start of their format.
_OTHER_TYPES = {"tt": "times of day", "+m": "maps"}
_OTHER_TYPES |= {"ti": "intervals", "d:": "decimals", "+u": "unions", "+v": "list views"}
_OTHER_TYPES |= {"+r": "run-end encoded values", "_p": "128-bit integers"}
_BAD_DICTIONARY = "an Arrow dictionary must map integers to numbers or strings"
_CAST = "cast it to numbers or strings"
# An extension gives its storage another meaning, so only those that we know are read.
_EXTENSION, _EXTENSION_SETTINGS = b"ARROW:extension:name", b"ARROW:extension:metadata"
_BOOL8, _TENSOR = b"arrow.bool8", b"arrow.fixed_shape_tensor"
_KNOWN_EXTENSIONS = (_BOOL8, _TENSOR, b"arrow.json", b"arrow.uuid")


def is_arrow(value: object) -> bool:
    return hasattr(value, "__arrow_c_array__") or hasattr(value, "__arrow_c_stream__")


def read_arrow(source: object) -> Column:
    """A dictionary column with fewer categories than rows keeps its codes."""
    require_release_of(type(source))
    chunks = receive(source, _check_type)
    chunks = [chunk for chunk in chunks if chunk.length] or chunks[:1]
    dictionaries = [each for chunk in chunks if (each := chunk.dictionary()) is not None]
    if 0 < sum(each.length for each in dictionaries) < sum(chunk.length for chunk in chunks):
        return _read_categorical(chunks, dictionaries)
    return _joined([_read(chunk, 0, chunk.length) for chunk in chunks])


def read_arrow_rows(source: object) -> tuple[Column, Array, Array | None]:
    """A list column's values, its row splits, and a mask of its null rows or None."""

    def check_type(chunk: Chunk) -> None:
        _check_type(chunk)
        if not chunk.format.startswith(_LISTS):
            raise TypeError("it is not a column of lists")

    require_release_of(type(source))
    chunks = receive(source, check_type)
    parts = [_read_rows(chunk) for chunk in [each for each in chunks if each.length] or chunks[:1]]
    if len(parts) == 1:
        return parts[0]
    lengths = [np.zeros(1, np.int64), *(np.diff(splits) for _, splits, _ in parts)]
    masks = [np.zeros(len(splits) - 1, bool) if each is None else each for _, splits, each in parts]
    nulls = np.concatenate(masks)
    values = _joined([part[0] for part in parts if len(part[0].data)] or [parts[0][0]])
    return values, np.concatenate(lengths).cumsum(), nulls if nulls.any() else None


def _read_rows(chunk: Chunk) -> tuple[Column, Array, Array | None]:
    start, count = chunk.offset, chunk.length
    if chunk.format.startswith("+w:"):
        offsets = np.arange(start, start + count + 1) * int(chunk.format[3:])
    else:
        offsets = _offsets(chunk, start, count).astype(np.int64)
    lengths, first = np.diff(offsets), int(offsets[0])
    if (lengths < 0).any():
        raise ValueError("the offsets of an Arrow list are out of order")
    values, nulls = (
        _read(chunk.child(), first, int(offsets[-1]) - first),
        _nulls(chunk, start, count),
    )
    if nulls is None or not lengths[nulls].any():
        return values, offsets - first, nulls
    # Arrow lets a null row have values, which mean nothing.
    positions = np.arange(values.data.size).reshape(values.data.shape)[np.repeat(~nulls, lengths)]
    splits = np.concatenate([[0], np.where(nulls, 0, lengths)]).cumsum()
    return values.reshape((values.data.size,)).at(positions), splits, nulls


def _read_categorical(chunks: list[Chunk], dictionaries: list[Chunk]) -> Column:
    """Each chunk has a dictionary of its own, so the categories are all of those in a row."""
    categories = _joined([_categories(each, None) for each in dictionaries])
    dtype, parts, first = np.min_scalar_type(-len(categories.data) - 1), [], 0
    for chunk, dictionary in zip(chunks, dictionaries, strict=True):
        nulls = _nulls(chunk, chunk.offset, chunk.length)
        codes = _codes(chunk, chunk.offset, chunk.length, nulls, dictionary).astype(dtype)
        codes += first
        parts.append(codes if nulls is None else np.where(nulls, -1, codes))
        first += dictionary.length
    return categorical(categories, np.concatenate(parts))


def _check_type(chunk: Chunk) -> None:
    form, extension = chunk.format, chunk.metadata().get(_EXTENSION)
    if extension is not None and extension not in _KNOWN_EXTENSIONS:
        raise TypeError(f"a column of {show(extension)} is not supported; {_CAST}")
    inner = chunk.child() if form.startswith(_LISTS) else chunk.dictionary()
    if inner is not None:
        _check_type(inner)
    elif form == "+s":
        raise TypeError("it is a table or a struct; pass one column of it")
    elif not (form in _FLAT or form[:3] in _TIMES or form.startswith("w:")):
        kind = _OTHER_TYPES.get(form[:2], "this type")
        raise TypeError(f"a column of {kind} is not supported; {_CAST}")


def _joined(parts: list[Column]) -> Column:
    if len(parts) == 1:
        return parts[0]
    if len({part.data.shape[1:] for part in parts}) > 1:
        raise ValueError(UNEVEN)
    nulls = None
    if any(part.nulls is not None for part in parts):
        masks = [np.zeros(p.data.shape, bool) if p.nulls is None else p.nulls for p in parts]
        nulls = np.concatenate(masks)
    data: list[Any] = [part.data for part in parts]
    if isinstance(data[0], Tensor):
        return Column(concatenate(data), nulls, parts[0].is_text)
    return Column(np.concatenate(data).view(data[0].dtype), nulls)  # the view keeps a time's zone


def _read(chunk: Chunk, start: int, count: int, picks: Array | None = None) -> Column:
    """`count` rows from `start`. With `picks`, only those of them, without a pass over the rest."""
    column, metadata = _read_storage(chunk, start, count, picks), chunk.metadata()
    if metadata.get(_EXTENSION) == _BOOL8:
        return column._replace(data=np.asarray(column.data) != 0)
    if metadata.get(_EXTENSION) == _TENSOR:
        return _as_tensors(column, json.loads(metadata[_EXTENSION_SETTINGS]))
    return column


def _as_tensors(rows: Column, settings: dict[str, Any]) -> Column:
    """Each row is stored in `shape`, and means that with its axes in the order of `permutation`."""
    shape = settings["shape"]
    axes = settings.get("permutation") or range(len(shape))
    stored = np.arange(rows.data.size).reshape(len(rows.data), *shape)
    return rows.reshape((rows.data.size,)).at(stored.transpose(0, *(axis + 1 for axis in axes)))


def _read_storage(chunk: Chunk, start: int, count: int, picks: Array | None) -> Column:
    if start < 0 or start + count > chunk.length:
        raise ValueError("an Arrow list reaches outside its values")
    form, start, length = chunk.format, chunk.offset + start, count if picks is None else len(picks)
    if form == "n":
        return Column(np.zeros(length, bool), np.ones(length, bool) if length else None)
    nulls = _nulls(chunk, start, count, picks)
    if form.startswith(_LISTS):
        return _read_lists(chunk, start, count, nulls)
    if (dictionary := chunk.dictionary()) is not None:
        codes = _codes(chunk, start, count, nulls, dictionary, picks)
        if dictionary.length == 0:  # then every row is null
            return _blank_like(_categories(dictionary, None), length).with_nulls(nulls)
        return _categories(dictionary, codes.astype(np.int64)).with_nulls(nulls)
    flat = _read_flat(chunk, start, count, nulls, picks)
    if isinstance(flat, Strings):
        return Column(from_strings(flat, (length,)), nulls, form in ("u", "U", "vu"))
    return time_column(flat).with_nulls(nulls) if is_time(flat.dtype) else Column(flat, nulls)


def _nulls(chunk: Chunk, start: int, count: int, picks: Array | None = None) -> Array | None:
    if chunk.null_count == 0 or not chunk.has_buffer(0):
        return None
    nulls = ~_bits(chunk, 0, start, count, picks)
    return nulls if nulls.any() else None


def _bits(chunk: Chunk, position: int, start: int, count: int, picks: Array | None) -> Array:
    skipped = start % 8
    octets = chunk.buffer(position, dtypes.uint8, start // 8, count and (skipped + count + 7) // 8)
    if picks is None:
        return np.unpackbits(octets, bitorder="little")[skipped:][:count].view(bool)
    whole, rest = np.divmod(picks + skipped, 8)
    bits: Array = octets[whole] >> rest & 1 == 1
    return bits


def _offsets(chunk: Chunk, start: int, count: int) -> Array:
    dtype = _OFFSETS[chunk.format]
    return chunk.buffer(1, dtype, start, count + 1) if count else np.zeros(1, dtype)


def _read_flat(
    chunk: Chunk, start: int, count: int, nulls: Array | None, picks: Array | None
) -> Array | Strings:
    form, chosen = chunk.format, slice(None) if picks is None else picks
    if form in NUMBER_FORMATS:
        return chunk.buffer(1, NUMBER_FORMATS[form], start, count)[chosen]
    if form[:3] in _TIMES:
        counts = chunk.buffer(1, dtypes.int32 if form == "tdD" else dtypes.int64, start, count)
        dtype = time_dtype(_TIMES[form[:3]], zoned=bool(form[4:]))
        return counts[chosen].astype(np.int64, copy=False).view(dtype)
    if form == "b":
        return _bits(chunk, 1, start, count, picks)
    if form in _OFFSETS:
        offsets = _offsets(chunk, start, count)
        first, last = int(offsets[0]), int(offsets[-1])
        if picks is not None:
            return strings.take(chunk.buffer(2, dtypes.uint8, 0, last), offsets, picks)
        return strings.borrow(chunk.buffer(2, dtypes.uint8, first, last - first), offsets)
    width = int(form[2:]) if form.startswith("w:") else _VIEW_BYTES
    rows = chunk.buffer(1, dtypes.uint8, start * width, count * width).reshape(count, width)[chosen]
    if form.startswith("w:"):
        return strings.borrow(rows, np.arange(len(rows) + 1) * width)
    sizes = chunk.buffer(chunk.buffer_count - 1, dtypes.int64, 0, max(chunk.buffer_count - 3, 0))
    buffers = [chunk.buffer(2 + i, dtypes.uint8, 0, size) for i, size in enumerate(sizes)]
    return pack_views(rows, buffers, nulls)


def _read_lists(chunk: Chunk, start: int, count: int, nulls: Array | None) -> Column:
    if chunk.format.startswith("+w:"):
        width = int(chunk.format[3:])
        first = start * width
    else:
        offsets = _offsets(chunk, start, count)
        first, width = int(offsets[0]), int(offsets[min(count, 1)] - offsets[0])
        if (np.diff(offsets) != width).any():
            raise ValueError(UNEVEN)
    inner = _read(chunk.child(), first, count * width)
    rows = inner.reshape((count, width, *inner.data.shape[1:]))
    if nulls is None:
        return rows
    return rows.with_nulls(np.repeat(nulls, rows.data.size // count).reshape(rows.data.shape))


def _codes(
    chunk: Chunk,
    start: int,
    count: int,
    nulls: Array | None,
    dictionary: Chunk,
    picks: Array | None = None,
) -> Array:
    """Each row's position in the dictionary, or 0 for a null."""
    codes = _read_flat(chunk, start, count, nulls, picks)
    if isinstance(codes, Strings) or codes.dtype.kind not in "iu":
        raise TypeError(_BAD_DICTIONARY)
    used = codes if nulls is None else codes[~nulls]
    if len(used) and not 0 <= used.min() <= used.max() < dictionary.length:
        raise ValueError("an index lies outside its Arrow dictionary")
    return codes if nulls is None else np.where(nulls, 0, codes)


def _categories(dictionary: Chunk, picks: Array | None) -> Column:
    if dictionary.format.startswith(_LISTS):
        raise TypeError(_BAD_DICTIONARY)
    return _read(dictionary, 0, dictionary.length, picks)


def _blank_like(column: Column, length: int) -> Column:
    if not isinstance(column.data, Tensor):
        return Column(np.zeros(length, column.data.dtype))
    empty = strings.borrow(np.zeros(0, np.uint8), np.zeros(length + 1, np.int64))
    return column._replace(data=from_strings(empty, (length,)))
