"""Reads the buffers of Arrow's C data interface into columns."""

import json
from typing import Any

import numpy as np

from mapkit._base import dtypes
from mapkit._base.dtypes import Array
from mapkit._base.messages import format_value
from mapkit._base.times import is_time, time_dtype
from mapkit._inputs.column import Column, Fields, Rows, UnevenRows, categorical
from mapkit._inputs.libraries.python import time_column
from mapkit._native.arrow import Chunk, Source
from mapkit._native.tensor import Tensor, from_strings
from mapkit._native.text import strings
from mapkit._native.text.packing import pack_views
from mapkit._native.text.strings import Strings
from mapkit._tensor.selection import concatenate

NUMBER_FORMATS = dict(zip("csilCSILefg", dtypes.NUMERIC[1:12], strict=True))  # by Arrow's format
_OFFSETS: dict[str, np.dtype[Any]] = {"u": dtypes.int32, "z": dtypes.int32, "+l": dtypes.int32}
_OFFSETS |= {"U": dtypes.int64, "Z": dtypes.int64, "+L": dtypes.int64}
_VARIABLE_LISTS = ("+l", "+L")
_LISTS = ("+w:", *_VARIABLE_LISTS)
_FLAT = {*NUMBER_FORMATS, "n", "b", "u", "U", "z", "Z", "vu", "vz"}
_UNITS = {"s": "s", "m": "ms", "u": "us", "n": "ns"}
_TIMES = {"tdD": "M8[D]", "tdm": "M8[ms]"}  # by the start of the format, which a zone may follow
_TIMES |= {f"ts{letter}": f"M8[{unit}]" for letter, unit in _UNITS.items()}
_TIMES |= {f"tD{letter}": f"m8[{unit}]" for letter, unit in _UNITS.items()}
_VIEW_BYTES = 16
# The types that are refused, by the start of their format.
_OTHER_TYPES = {"tt": "times of day", "+m": "maps"}
_OTHER_TYPES |= {"ti": "intervals", "d:": "decimals", "+u": "unions", "+v": "list views"}
_OTHER_TYPES |= {"_p": "128-bit integers"}
_BAD_DICTIONARY = "an Arrow dictionary must map integers to numbers or strings"
_CAST = "cast it to numbers or strings"
# An extension type changes the meaning of its storage, so unknown extensions are refused.
_EXTENSION, _EXTENSION_SETTINGS = b"ARROW:extension:name", b"ARROW:extension:metadata"
_BOOL8, _TENSOR = b"arrow.bool8", b"arrow.fixed_shape_tensor"
_KNOWN_EXTENSIONS = (_BOOL8, _TENSOR, b"arrow.json", b"arrow.uuid")

_Span = tuple[Chunk, int, int]  # a chunk, and the start and count of some of its rows


def is_lists(kind: Chunk, or_fixed: bool) -> bool:
    if _EXTENSION in kind.metadata():
        return False
    return kind.format.startswith(_LISTS if or_fixed else _VARIABLE_LISTS)


def read_column(source: Source) -> Column:
    """Read dense data. A dictionary column with fewer categories than rows keeps its codes."""
    _check_type(source.type)
    return _read_chunks(_spans(source))


def read_fields(source: Source) -> Fields:
    """The columns of a table or a struct."""
    for child in source.type.children():
        _check_type(child)
    return _read_structs(_spans(source))


def read_rows(source: Source) -> tuple[Column | Fields, Rows]:
    """A list column's flat values, and the boundaries of its rows."""
    if not source.type.format.startswith(_LISTS):
        raise TypeError("it is not a column of lists")
    items = _child(source.type)
    if items.format == "+s" and not items.children():
        raise TypeError("its structs have no fields")
    for kind in items.children() if items.format == "+s" else [source.type]:
        _check_type(kind)
    return _read_rows(_spans(source))


def _spans(source: Source) -> list[_Span]:
    return [(chunk, 0, chunk.length) for chunk in source.chunks()]


def _read_rows(lists: list[_Span]) -> tuple[Any, Rows]:
    spans, lengths, masks = [], [], []
    for chunk, start, count in lists:
        _check_span(chunk, start, count)
        offsets = _list_offsets(chunk, chunk.offset + start, count)
        spans.append((_child(chunk), int(offsets[0]), int(offsets[-1] - offsets[0])))
        lengths.append(np.diff(offsets))
        masks.append(_nulls(chunk, chunk.offset + start, count))
    sizes, nulls = np.concatenate(lengths), _joined_masks(masks, [each.shape for each in lengths])
    if (sizes < 0).any():
        raise ValueError("the offsets of an Arrow list are out of order")
    spans = [span for span in spans if span[2]] or spans[:1]
    values = _read_structs(spans) if spans[0][0].format == "+s" else _read_chunks(spans)
    if nulls is not None and sizes[nulls].any():  # Arrow lets a null row have values
        kept, sizes = np.repeat(~nulls, sizes), np.where(nulls, 0, sizes)
        if isinstance(values, Fields):
            values = values.with_columns(_only(each, kept) for each in values)
        else:
            values = _only(values, kept)
    splits = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=splits[1:])
    return values, Rows(splits, nulls)


def _only(column: Column, kept: Array) -> Column:
    column = column.decoded()
    return column.flatten().at(np.arange(column.data.size).reshape(column.data.shape)[kept])


def _child(chunk: Chunk) -> Chunk:
    if len(children := chunk.children()) != 1:
        raise ValueError("the Arrow list has no child array")
    return children[0]


def _read_chunks(spans: list[_Span]) -> Column:
    """Join spans into a column. Lists must have one length, which is 1 if all are null."""
    if spans[0][0].format in _VARIABLE_LISTS:
        values, rows = _read_rows(spans)
        matrix: Column = values.as_matrix(rows, width=int(rows.nulls is not None))
        return matrix
    dictionaries = [each for chunk, _, _ in spans if (each := chunk.dictionary()) is not None]
    is_whole = all(start == 0 and count == chunk.length for chunk, start, count in spans)
    if is_whole and 0 < sum(each.length for each in dictionaries) < sum(s[2] for s in spans):
        return _read_categorical([chunk for chunk, _, _ in spans], dictionaries)
    return _joined([_read(*span) for span in spans])


def _read_structs(spans: list[_Span]) -> Fields:
    """Read a column for each field of the structs. A null struct is null in every column."""
    for span in spans:
        _check_span(*span)
    masks = [_nulls(chunk, chunk.offset + start, count) for chunk, start, count in spans]
    nulls = _joined_masks(masks, [(count,) for _, _, count in spans])
    by_span = [[(each, c.offset + start, n) for each in c.children()] for c, start, n in spans]
    columns = [_read_chunks(list(parts)) for parts in zip(*by_span, strict=True)]
    if nulls is not None:
        columns = [_with_null_rows(column.decoded(), nulls) for column in columns]
    return Fields(columns, [child.name for child in spans[0][0].children()])


def _with_null_rows(column: Column, nulls: Array | None) -> Column:
    if nulls is None:
        return column
    return column.with_nulls(
        np.repeat(nulls, column.data.size // len(nulls)).reshape(column.data.shape)
    )


def _read_categorical(chunks: list[Chunk], dictionaries: list[Chunk]) -> Column:
    """Read dictionary chunks. Each has its own dictionary, so the dictionaries are concatenated."""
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
        raise TypeError(f"a column of {format_value(extension)} is not supported; {_CAST}")
    inner = _child(chunk) if form.startswith(_LISTS) else chunk.dictionary()
    if form == "+r":
        _, inner = chunk.children()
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
        raise UnevenRows
    nulls = _joined_masks([part.nulls for part in parts], [part.data.shape for part in parts])
    data: list[Any] = [part.data for part in parts]
    if isinstance(data[0], Tensor):
        return Column(concatenate(data), nulls, parts[0].is_text)
    joined = np.concatenate(data).view(data[0].dtype)  # the view keeps a time's zone
    return Column(joined, nulls, is_python=parts[0].is_python)


def _joined_masks(masks: list[Array | None], shapes: list[tuple[int, ...]]) -> Array | None:
    if all(mask is None for mask in masks):
        return None
    pairs = zip(masks, shapes, strict=True)
    return np.concatenate(
        [np.zeros(shape, bool) if mask is None else mask for mask, shape in pairs]
    )


def _read(chunk: Chunk, start: int, count: int, picks: Array | None = None) -> Column:
    """Read `count` rows from `start`; or, given `picks`, only the rows at those offsets from it."""
    column, metadata = _read_storage(chunk, start, count, picks), chunk.metadata()
    if metadata.get(_EXTENSION) == _BOOL8:
        if chunk.format != "c":
            raise TypeError("arrow.bool8 must be stored as int8")
        return column.replace(data=np.asarray(column.data) != 0)
    if metadata.get(_EXTENSION) == _TENSOR:
        return _as_tensors(column, json.loads(metadata.get(_EXTENSION_SETTINGS, b"{}")))
    return column


def _as_tensors(rows: Column, settings: Any) -> Column:
    """Reshape each row to the extension's `shape`, and transpose it by its `permutation`."""
    if not isinstance(settings, dict) or "shape" not in settings:
        raise ValueError("arrow.fixed_shape_tensor must state its shape")
    shape = settings["shape"]
    axes = settings.get("permutation") or range(len(shape))
    stored = np.arange(rows.data.size).reshape(len(rows.data), *shape)
    return rows.flatten().at(stored.transpose(0, *(axis + 1 for axis in axes)))


def _check_span(chunk: Chunk, start: int, count: int) -> None:
    if start < 0 or start + count > chunk.length:
        raise ValueError("an Arrow list or struct reaches outside its values")


def _read_storage(chunk: Chunk, start: int, count: int, picks: Array | None) -> Column:
    _check_span(chunk, start, count)
    form, start, length = chunk.format, chunk.offset + start, count if picks is None else len(picks)
    if form == "n":
        every = np.ones(length, bool) if length else None
        return Column(np.zeros(length, bool), every, is_python=True)
    if form == "+r":
        return _read_runs(chunk, start + (np.arange(count) if picks is None else picks))
    nulls = _nulls(chunk, start, count, picks)
    if form in _VARIABLE_LISTS:
        return _read_chunks([(chunk, start - chunk.offset, count)])
    if form.startswith("+w:"):
        width = int(form[3:])
        inner = _read(_child(chunk), start * width, count * width)
        return _with_null_rows(inner.reshape((count, width, *inner.data.shape[1:])), nulls)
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
        dtype = time_dtype(_TIMES[form[:3]], form[4:] or None)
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


def _list_offsets(chunk: Chunk, start: int, count: int) -> Array:
    if chunk.format.startswith("+w:"):
        return np.arange(start, start + count + 1) * int(chunk.format[3:])
    return _offsets(chunk, start, count).astype(np.int64, copy=False)


def _read_runs(chunk: Chunk, rows: Array) -> Column:
    """These rows of a run-end encoded array."""
    ends, values = (_read(child, 0, child.length) for child in chunk.children())
    if not isinstance(ends.data, np.ndarray) or ends.data.dtype.kind != "i":
        raise TypeError("the ends of Arrow's runs must be integers")
    runs = np.searchsorted(ends.data, rows, side="right")
    if runs.max(initial=-1) >= len(values.data):
        raise ValueError("a row lies outside its Arrow runs")
    return values.flatten().at(np.arange(values.data.size).reshape(values.data.shape)[runs])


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
    return column.replace(data=from_strings(empty, (length,)))
