"""Tables of pretrained word vectors."""

from __future__ import annotations

import os
from typing import Any

from mapkit._base import dtypes
from mapkit._base.memory_errors import translates_memory_errors
from mapkit._base.progress import Progress, reporting
from mapkit._lookup.initializers import KeyValueTensorInitializer
from mapkit._lookup.static import StaticHashTable


@translates_memory_errors
def read_vectors(
    path: str | bytes | os.PathLike[Any],
    *,
    default_value: Any = 0,
    dim: int | None = None,
    vocab_size: int | None = None,
    encoding: str | None = None,
    on_duplicate: str = "error",
    binary: bool | None = None,
    progress: Progress = None,
) -> StaticHashTable:
    r"""Read word vectors in the formats of GloVe, word2vec and fastText.

    Each line is a word, which may hold spaces, and then its numbers. The first line may be a header
    such as `400000 300`, which gives the number of words and the length of a vector. The file may
    also be in word2vec's binary format, and may be compressed with gzip, bzip2 or xz.

    Parameters
    ----------
    path : str, bytes or path-like
        The file to read.
    default_value : array_like, default 0
        The vector of an unknown word, or one number to fill it with.
    dim : int, optional
        The length of a vector. By default, the header or most of the first 100 lines decide.
    vocab_size : int, optional
        Read exactly this many vectors, and ignore the rest.
    encoding : str, optional
        A Python codec, or "bytes" for a table of `mk.string` keys that keeps the bytes as they
        are. The default is UTF-8.
    on_duplicate : {"error", "first", "last"}, default "error"
        Which vector a word keeps if it has two.
    binary : bool, optional
        Whether the file is in word2vec's binary format. By default, its first entry tells.
    progress : bool or callable, optional
        True draws a tqdm bar on standard error. A function is called with `(done, total)`,
        in bytes.

    Returns
    -------
    StaticHashTable
        A table from `str` to float32 vectors.

    Raises
    ------
    NotFoundError
        If the file does not exist.
    InvalidArgumentError
        If an option is invalid, or a line is not a word and `dim` numbers.
    DataLossError
        If the file has more or fewer words than its header says, or is damaged.
    FailedPreconditionError
        If a word repeats and `on_duplicate` is "error".

    Examples
    --------
    >>> with open("vectors.txt", "w") as file:
    ...     print("2 2", "sea 0.5 1", "by sea -2 0.25", sep="\n", file=file)
    >>> mk.lookup.read_vectors("vectors.txt")[["by sea", "land"]]
    array([[-2.  ,  0.25],
           [ 0.  ,  0.  ]], dtype=float32)
    """
    # The text reader is slow to import, and most programs never need it.
    from mapkit._lookup.text_tables import read_words_and_vectors  # noqa: PLC0415

    filename = os.fsencode(path) if isinstance(path, str | os.PathLike) else path
    with reporting(progress, "Reading"):
        words, vectors = read_words_and_vectors(
            filename, dim, vocab_size, encoding, on_duplicate, binary
        )
    key_dtype = dtypes.string if encoding in ("bytes", b"bytes") else str
    entries = KeyValueTensorInitializer(words, vectors, key_dtype, dtypes.float32)
    return StaticHashTable(entries, default_value)
