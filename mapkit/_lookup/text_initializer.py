"""A text file as the source of a static table's entries."""

from __future__ import annotations

import enum
import os
from typing import Any

from mapkit._base import attrs
from mapkit._base.dtypes import DTypeLike
from mapkit._base.memory_errors import translates_memory_errors
from mapkit._base.progress import Progress, reporting
from mapkit._lookup.initializers import Initializer
from mapkit._lookup.layout import Layout
from mapkit._native.tensor import Tensor
from mapkit.errors import InvalidArgumentError

_PICKLED_ATTRS = (
    *("key_index", "value_index", "vocab_size", "delimiter", "offset"),
    *("skip_lines", "encoding", "quotechar", "on_duplicate"),
)


class TextFileIndex(enum.IntEnum):
    r"""The special column indices of a TextFileInitializer.

    Attributes
    ----------
    WHOLE_LINE
        Use the whole line, without splitting it.
    LINE_NUMBER
        Use the line's number, counted from 0.

    Examples
    --------
    >>> from mapkit.lookup import StaticHashTable, TextFileIndex, TextFileInitializer
    >>> with open("words.txt", "w") as file:
    ...     print("to", "be", sep="\n", file=file)
    >>> lines = TextFileInitializer(
    ...     "words.txt", str, TextFileIndex.WHOLE_LINE, mk.int64, TextFileIndex.LINE_NUMBER
    ... )
    >>> StaticHashTable(lines, default_value=-1)[["be", "or"]]
    array([ 1, -1])
    """

    WHOLE_LINE = -2
    LINE_NUMBER = -1


@translates_memory_errors
class TextFileInitializer(Initializer):
    r"""The entries of a static table, read from a text file with one entry on each line.

    The file is read each time a table is made from the initializer, so errors in the file are
    raised then. It may be compressed with gzip, bzip2 or xz. A file that could be read in two
    ways is refused, with the options that settle it.

    Parameters
    ----------
    filename : str, bytes or path-like
        The file to read.
    key_dtype, value_dtype : dtype
        The dtypes to parse keys and values as.
    key_index, value_index : int or TextFileIndex
        The columns of the keys and values, counted from 0.
    vocab_size : int, optional
        Read exactly this many entries, and ignore the rest.
    delimiter : str or bytes, default "\t"
        The text between columns.
    value_index_offset : int, default 0
        Added to line numbers.
    skip_lines : int, optional
        The number of header lines. If it is left out, a first line that cannot be an entry is
        skipped, and one that could be either a header or an entry is an error.
    encoding : str, optional
        A Python codec, or "bytes" to keep the bytes as they are. The default is UTF-8.
    quotechar : str, optional
        The character that quotes fields, as in CSV. A quoted field may hold delimiters and line
        breaks. With "", quotes are plain text. If it is left out, it is '"' for a name that ends
        in ".csv", and any other file that looks quoted is refused.
    on_duplicate : {"error", "keep_ids", "first", "last"}, default "error"
        Which value to keep when a key repeats with different values. "keep_ids" keeps the first.
        It differs from "first" in a Vocabulary, whose later keys it does not renumber.
    blank_lines : {"skip", "keep"}, default "skip"
        With "keep", a blank line is an entry whose fields are "". With "skip", one that would
        shift the line numbers after it is an error.
    maxsplit : int, optional
        Split a line at most this often, so that column `maxsplit` is the rest of it. If it is left
        out, lines that differ in their number of fields are an error.
    strip : bool, optional
        Whether to remove spaces and tabs around fields. With True and a delimiter of " ", several
        spaces count as one. If it is left out, spaces around a string are an error.
    progress : bool or callable, optional
        True draws a tqdm bar on standard error. A function is called with `(done, total)`,
        in bytes.
    name : str, optional
        Ignored. It is accepted for code ported from TensorFlow.

    Raises
    ------
    NotFoundError
        If the file does not exist.
    InvalidArgumentError
        If an option is invalid, or the file cannot be parsed or could be read in two ways.
    FailedPreconditionError
        If a key has two different values and `on_duplicate` is "error".

    Examples
    --------
    >>> with open("prices.csv", "w") as file:
    ...     print("item,price", "tea,2.5", "cake,4", sep="\n", file=file)
    >>> lines = mk.lookup.TextFileInitializer(
    ...     "prices.csv", str, 0, mk.float64, 1, delimiter=",", skip_lines=1
    ... )
    >>> mk.lookup.StaticHashTable(lines, default_value=0)[["cake", "tea"]]
    array([4. , 2.5])
    """

    def __init__(
        self,
        filename: str | bytes | os.PathLike[Any],
        key_dtype: DTypeLike,
        key_index: int,
        value_dtype: DTypeLike,
        value_index: int,
        vocab_size: int | None = None,
        delimiter: str | bytes = "\t",
        *,
        value_index_offset: int = 0,
        skip_lines: int | None = None,
        encoding: str | None = None,
        quotechar: str | None = None,
        on_duplicate: str = "error",
        blank_lines: str = "skip",
        maxsplit: int | None = None,
        strip: bool | None = None,
        progress: Progress = None,
        name: str | None = None,
    ) -> None:
        self._keys = Layout.of_text(key_dtype, "key_dtype")
        self._values = Layout.of_text(value_dtype, "value_dtype")
        if encoding == "bytes" and (self._keys.is_text or self._values.is_text):
            raise InvalidArgumentError("encoding='bytes' needs a dtype of mk.string, not str")
        is_path = isinstance(filename, str | os.PathLike)
        self._filename = os.fsencode(filename) if is_path else filename
        self._progress = progress
        options = {
            "key_index": key_index,
            "value_index": value_index,
            "vocab_size": vocab_size,
            "delimiter": delimiter,
            "offset": value_index_offset,
            "skip_lines": skip_lines,
            "encoding": encoding,
            "quotechar": quotechar,
            "on_duplicate": on_duplicate,
            "blank_lines": blank_lines,
            "maxsplit": maxsplit,
            "strip": None if strip is None else int(attrs.read_bool(strip, "strip")),
        }
        # The op's attrs, without those that the user left out: the file checks must know which.
        self._options = {name: value for name, value in options.items() if value is not None}
        self._options |= {
            "key_index": key_index,
            "value_index": value_index,
        }  # so the op refuses None

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_attrs" in state:  # a pickle of 0.1.0 or 0.2.0
            options = dict(zip(_PICKLED_ATTRS, state.pop("_attrs"), strict=True))
            options |= state.pop("_keywords", {})
            if options["skip_lines"] == -1:
                del options["skip_lines"]
            state["_options"] = {
                name: value for name, value in options.items() if value is not None
            }
        vars(self).update(state)

    def _fill(self, handle: Tensor) -> None:
        # The text reader is slow to import, and most programs never need it.
        from mapkit._lookup.text_tables import fill_table  # noqa: PLC0415

        dtypes = self._keys.dtype, self._values.dtype
        with reporting(self._progress, "Reading"):
            fill_table(handle, dtypes, self._filename, self._options)
