"""The layer that turns texts into tokens, and those into ids."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from mapkit._base import attrs, dtypes
from mapkit._base.dtypes import Array
from mapkit._base.memory_errors import translates_memory_errors
from mapkit._inputs.column import Column, Rows
from mapkit._inputs.purpose import Purpose
from mapkit._inputs.ragged import Ragged, as_ragged
from mapkit._native.tensor import Tensor, from_strings
from mapkit._native.text import tokens as loops
from mapkit._native.text.strings import Strings
from mapkit._tensor.inference import TensorSpec, is_inferring
from mapkit.errors import InvalidArgumentError
from mapkit.preprocessing._layer import read_count
from mapkit.preprocessing._sources import Batch
from mapkit.preprocessing._strings import StringIndex, read_encoding
from mapkit.preprocessing._tokens import (
    read_inputs,
    read_tokens,
    require_column,
    with_blanks_for_nulls,
)

# For each standardizer: whether it lowers the case, and whether it strips punctuation.
_STANDARDIZERS = {
    "lower_and_strip_punctuation": (True, True),
    "lower": (True, False),
    "strip_punctuation": (False, True),
}
_MOST_WIDTHS = 1000  # the most n-gram widths in one layer


class _Tokens(NamedTuple):
    """Rows of tokens."""

    strings: Strings
    splits: Array
    shape: tuple[int, ...]  # the batch's shape, without the axis of tokens
    width: int | None  # the length of every row, if the inputs' shape fixes it
    is_scalar: bool = False  # whether it is one token, with no axis

    def column(self) -> Column:
        """The tokens in the form that Keras looks up: dense if it can be, and otherwise ragged."""
        count = len(self.strings)
        if self.width is None and self.shape:
            flat = Column.of_tensor(from_strings(self.strings, (count,)))
            return flat.replace(holder=Ragged._of(flat, Rows(self.splits)))
        shape = (*self.shape, count if self.width is None else self.width)
        return Column.of_tensor(from_strings(self.strings, () if self.is_scalar else shape))


@translates_memory_errors
class TextVectorization(StringIndex, kind="TextVectorization"):
    """Turn texts into ids or bags of words, as `keras.layers.TextVectorization` does.

    Call the layer on a batch of texts. Each is standardized, split and joined into n-grams, and
    these are looked up. Id 0 is padding and id 1 is for unknown tokens; vectors have no column for
    padding. A null is read as the empty text.

    Parameters
    ----------
    max_tokens : int, optional
        The most ids, including those of padding and unknown tokens.
    standardize : str, callable or None, default "lower_and_strip_punctuation"
        Or "lower" or "strip_punctuation"; these change only ASCII characters. A function maps a
        NumPy array of strings to one of the same shape.
    split : str, callable or None, default "whitespace"
        Or "character". A function maps a NumPy vector of strings to a row of tokens for each. With
        None, the inputs are tokens already.
    ngrams : int or tuple of int, optional
        The widths of the n-grams. An integer means every width up to it.
    output_mode : {"int", "one_hot", "multi_hot", "count", "tf_idf"}, default "int"
        Whether to give ids, a vector for each token, or a vector for each text.
    output_sequence_length : int, optional
        For "int", the length that rows are cut or padded to. The default is that of the longest.
    pad_to_max_tokens : bool, default False
        Whether the vectors have `max_tokens` columns, however few the tokens are.
    vocabulary : array_like, str or path-like, optional
        The tokens, or a file of them, as for `set_vocabulary`. Without it, call `adapt`.
    idf_weights : array_like, optional
        For tf_idf, a weight for each token of `vocabulary`.
    sparse : bool, default False
        Whether the vectors are a SparseTensor.
    ragged : bool, default False
        For "int", whether to give a Ragged, without padding.
    encoding : str, default "utf-8"
        Decodes the tokens that the layer gives back, and the texts that a function gets.
    name, dtype, trainable : optional
        As in Keras, these have no effect on the result.

    Raises
    ------
    InvalidArgumentError
        If an argument or the vocabulary is invalid.
    NotFoundError
        If the vocabulary's file does not exist.

    Examples
    --------
    >>> layer = mk.preprocessing.TextVectorization()
    >>> layer.adapt(["To be, or not to be"])
    >>> layer(["To sleep!", "Not to be"])
    array([[2, 1, 0],
           [5, 2, 3]])
    """

    _settings = (
        *("max_tokens", "standardize", "split", "ngrams", "output_mode", "output_sequence_length"),
        *("pad_to_max_tokens", "sparse", "ragged", "encoding"),
    )

    def __init__(
        self,
        max_tokens: int | None = None,
        standardize: str | Callable[[Array], Any] | None = "lower_and_strip_punctuation",
        split: str | Callable[[Array], Any] | None = "whitespace",
        ngrams: int | tuple[int, ...] | list[int] | None = None,
        output_mode: str = "int",
        output_sequence_length: int | None = None,
        pad_to_max_tokens: bool = False,
        vocabulary: Any = None,
        idf_weights: Any = None,
        sparse: bool = False,
        ragged: bool = False,
        encoding: str = "utf-8",
        name: str | None = None,
        *,
        dtype: object = None,
        trainable: bool = True,
    ) -> None:
        super().__init__(output_mode, sparse, name)
        self.standardize = _read_step(standardize, "standardize", list(_STANDARDIZERS))
        self.split = _read_step(split, "split", ["whitespace", "character"])
        self.ngrams, self.ragged = _read_ngrams(ngrams), bool(ragged)
        self.encoding, length = read_encoding(encoding), output_sequence_length
        if self.output_mode != "int" and (ragged or length is not None):
            option = "ragged=True" if ragged else "output_sequence_length"
            raise InvalidArgumentError(f"{option} needs output_mode='int'")
        self.output_sequence_length = (
            None if length is None else read_count(length, "output_sequence_length", 0)
        )
        self._set_up(max_tokens, 1, "", "[UNK]", vocabulary, idf_weights, False, pad_to_max_tokens)

    def __call__(self, inputs: Any) -> Any:
        """Give the ids of each text's tokens, encoded as `output_mode` says.

        Parameters
        ----------
        inputs : array_like or Ragged
            Texts, of shape `()`, `(n,)` or `(n, 1)`. With `split=None`, tokens in any shape or in
            ragged rows.

        Returns
        -------
        numpy.ndarray, Ragged or SparseTensor
            Rows of int64 ids. Or vectors, which are float32 for tf_idf and otherwise int64.

        Raises
        ------
        InvalidArgumentError
            If the inputs are not strings, or have another shape.
        FailedPreconditionError
            If the layer has no vocabulary yet.
        """
        return self._vectorize(read_inputs(inputs, dtypes.string, "inputs"))

    def _call_by_row(self, column: Any) -> Any:
        texts = read_inputs(column, dtypes.string, "inputs")
        require_column(texts.data.shape)
        is_one_id = self.output_mode == "int" and self.ngrams is None
        is_one_id = is_one_id and self.output_sequence_length is None
        return self._vectorize(texts if is_one_id or is_inferring() else _as_rows(texts))

    def _require_fixed_type(self) -> None:
        is_padded = self.output_mode == "int" and not self.ragged
        if is_padded and self.output_sequence_length is None:
            raise InvalidArgumentError(
                "In a query, the rows' length cannot depend on the data; give the layer "
                "ragged=True or an output_sequence_length"
            )

    def adapt(self, data: Any, batch_size: int | None = None, steps: int | None = None) -> None:  # type: ignore[override]
        """Replace the vocabulary with the tokens of these texts, most frequent first.

        As in Keras, ties go to the greater token, and data with no tokens changes nothing.

        Parameters
        ----------
        data : array_like, or iterable of array_like
            A list, an array or a column of texts; or any other iterable of those, which is read
            once. Of a batch that is a tuple, such as `(texts, labels)`, only the first counts.
        batch_size : int, optional
            As in Keras, it has no effect.
        steps : int, optional
            The most batches to take from an iterable.

        Raises
        ------
        InvalidArgumentError
            If the layer was made with a vocabulary, or the data are not texts.

        Examples
        --------
        >>> layer = mk.preprocessing.TextVectorization(ngrams=2)
        >>> layer.adapt(["Be quick, be"])
        >>> layer.get_vocabulary()
        ['', '[UNK]', 'be', 'quick be', 'quick', 'be quick']
        """
        super().adapt(data, steps)

    def _tokens_to_count(self, batch: Batch) -> Batch:
        texts = _as_rows(batch.column) if batch.is_whole else batch.column
        return Batch(self._tokenize(texts).column(), False)

    def _vectorize(self, texts: Column) -> Any:
        self._require_tokens(entries := self._entries)
        if is_inferring():
            return self._encode(self._infer_ids(texts), entries)
        tokens = self._tokenize(texts)
        ids = self._look_up(tokens.column(), entries)
        if isinstance(ids, Ragged) and len(tokens.shape) > 1:
            if self.output_mode != "int" or self.ragged:
                raise InvalidArgumentError(
                    f"Texts of shape {texts.data.shape} give only padded ids; make them a vector"
                )
            padded = ids.padded(self.output_sequence_length)
            return padded.reshape(*tokens.shape, padded.shape[1])
        return self._fit_length(ids) if self.output_mode == "int" else self._encode(ids, entries)

    def _fit_length(self, ids: Any) -> Any:
        length = self.output_sequence_length
        if isinstance(ids, Ragged):
            if not self.ragged:
                return ids.padded(length)
            return ids if length is None else _truncate_rows(ids, length)
        if length is None:
            return ids
        kept = np.atleast_1d(ids)[..., :length]
        if self.ragged:
            return kept
        padded = np.zeros((*kept.shape[:-1], length), np.int64)
        padded[..., : kept.shape[-1]] = kept
        return padded

    def _infer_ids(self, texts: Column) -> TensorSpec:
        shape, length = texts.data.shape, self.output_sequence_length
        if self.ragged or self.output_mode == "one_hot" or texts.holder is not None:
            raise TypeError("Under eval_shape, TextVectorization takes and gives no ragged rows")
        is_one_id = self.split is None and self.ngrams is None and length is None
        if shape is None or is_one_id:
            return TensorSpec(shape, dtypes.int64)
        rows = shape[:-1] if self.split is None else _shape_of_texts(shape)
        return TensorSpec((*rows, length), dtypes.int64)

    def _tokenize(self, column: Column) -> _Tokens:
        holder, shape = column.holder, column.data.shape
        if holder is not None and not (self.split is None and type(holder) is Ragged):
            raise InvalidArgumentError(
                f"TextVectorization takes one text for each row, not a {type(holder).__name__}. "
                "With split=None, it takes ragged rows of tokens"
            )
        texts = with_blanks_for_nulls(column)
        if self.split is not None:
            rows = _shape_of_texts(shape)
            tokens = _Tokens(*self._split_texts(texts), rows, None)
        elif isinstance(holder, Ragged):
            if len(shape) != 1:
                raise InvalidArgumentError("Ragged rows must hold tokens, not lists of them")
            strings = self._standardized(texts)._strings
            tokens = _Tokens(strings, holder.row_splits, (len(holder),), None)
        else:
            *outer, width = shape or (1,)
            splits = np.arange(math.prod(outer) + 1) * width
            tokens = _Tokens(
                self._standardized(texts)._strings, splits, tuple(outer), width, not shape
            )
        return tokens if self.ngrams is None else _with_ngrams(tokens, self.ngrams)

    def _standardized(self, texts: Tensor) -> Tensor:
        if self.standardize is None:
            return texts
        if isinstance(self.standardize, str):
            changed = loops.standardize(texts._strings, *_STANDARDIZERS[self.standardize])
            return from_strings(changed, texts.shape)
        result = self.standardize(self._for_function(texts))
        column = read_tokens(result, dtypes.string, "standardize's results")
        if column.data.shape != texts.shape:
            raise InvalidArgumentError(
                f"standardize turned texts of shape {texts.shape} into {column.data.shape}"
            )
        return with_blanks_for_nulls(column)

    def _split_texts(self, texts: Tensor) -> tuple[Strings, Array]:
        """Standardize and split."""
        if self.split == "whitespace" and isinstance(self.standardize, str):
            return loops.split_words(texts._strings, *_STANDARDIZERS[self.standardize])
        texts = self._standardized(texts)
        if self.split == "whitespace":
            return loops.split_words(texts._strings, False, False)
        if self.split == "character":
            return loops.split_characters(texts._strings)
        result = self.split(self._for_function(texts).ravel())
        rows = as_ragged(result, "split's results", Purpose.KEYS)
        column = read_inputs(rows, dtypes.string, "split's results")
        if len(rows) != texts.size or column.data.ndim != 1:
            raise InvalidArgumentError(f"split must give {texts.size} rows of tokens, one a text")
        return with_blanks_for_nulls(column)._strings, rows.row_splits

    def _for_function(self, texts: Tensor) -> Array:
        return self._to_array(texts).astype(np.dtypes.StringDType())


def _read_step(step: Any, name: str, known: list[str]) -> Any:
    if not (step is None or callable(step) or (isinstance(step, str) and step in known)):
        raise InvalidArgumentError(
            f"{name} must be {', '.join(map(repr, known))}, a function or None, got {step!r:.80}"
        )
    return step


def _read_ngrams(ngrams: Any) -> int | tuple[int, ...] | None:
    if ngrams is None:
        return None
    read: int | tuple[int, ...]
    if isinstance(ngrams, list | tuple):
        read = tuple(read_count(width, "ngrams", 1) for width in ngrams)
    else:
        read = attrs.read_int(ngrams, "ngrams")
    if not 1 <= (read if isinstance(read, int) else len(read)) <= _MOST_WIDTHS:
        raise InvalidArgumentError(f"ngrams must give 1 to {_MOST_WIDTHS} widths, got {read!r:.80}")
    return read


def _shape_of_texts(shape: tuple[Any, ...]) -> tuple[Any, ...]:
    if len(shape) < 2:
        return shape
    if shape[-1] not in (1, None):
        raise InvalidArgumentError(
            f"Texts must be a vector or have a last axis of 1, got shape {shape}. If they are "
            "tokens already, pass split=None"
        )
    return shape[:-1]


def _as_rows(texts: Column) -> Column:
    """A vector as a matrix of one column, so that no n-gram or count spans two of its items."""
    if texts.holder is not None or texts.data.ndim != 1:
        return texts
    return Column.of_tensor(
        from_strings(with_blanks_for_nulls(texts)._strings, (len(texts.data), 1))
    )


def _with_ngrams(tokens: _Tokens, ngrams: int | tuple[int, ...]) -> _Tokens:
    widths = range(1, ngrams + 1) if isinstance(ngrams, int) else ngrams
    strings, splits = loops.join_ngrams(tokens.strings, tokens.splits, np.array(widths, np.int64))
    width = None if tokens.width is None else sum(max(0, tokens.width - n + 1) for n in widths)
    return _Tokens(strings, splits, tokens.shape, width)


def _truncate_rows(rows: Ragged, length: int) -> Ragged:
    splits, lengths = rows.row_splits, np.diff(rows.row_splits)
    places = np.arange(splits[-1]) - np.repeat(splits[:-1], lengths)
    kept = np.concatenate([[0], np.cumsum(np.minimum(lengths, length))])
    return Ragged._of(rows.values[places < length], Rows(kept))
