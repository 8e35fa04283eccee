"""The base class of the lookup layers. Ids go to the mask, the OOV slots and then the tokens."""

from __future__ import annotations

import os
from collections.abc import Mapping, Set
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from mapkit._base import attrs, dtypes
from mapkit._base.dtypes import Array, DType
from mapkit._base.messages import show
from mapkit._inputs.column import Column, first_flagged
from mapkit._inputs.convert import constant
from mapkit._lookup.initializers import KeyValueTensorInitializer
from mapkit._lookup.layout import own
from mapkit._lookup.static import StaticHashTable
from mapkit._lookup.vocabulary import Vocabulary
from mapkit._native.tensor import Tensor
from mapkit._tensor.inference import TensorSpec, is_inferring
from mapkit._tensor.selection import concatenate, select
from mapkit.errors import InvalidArgumentError
from mapkit.preprocessing._layer import Layer, read_count
from mapkit.preprocessing._sources import count_tokens, most_frequent
from mapkit.preprocessing._tokens import is_token, read_inputs, read_tokens

_UNKNOWN = -1  # the table's default, unless there is exactly one OOV slot


class _Entries(NamedTuple):
    """A vocabulary, which is replaced as a whole so that no call sees half of one."""

    tokens: Tensor  # without the special tokens
    ids: StaticHashTable | None  # unless the layer inverts
    by_id: Array | None  # if it inverts: every token, and then the OOV token


class IndexLookup(Layer):
    """A vocabulary with Keras's ids. Subclasses say what a token is."""

    _token_dtype: ClassVar[DType]
    _null: ClassVar[Any]  # the token that a null is read as

    def _set_up(
        self,
        max_tokens: int | None,
        num_oov_indices: int,
        mask_token: Any,
        oov_token: Any,
        vocabulary: Any,
        idf_weights: Any,
        invert: bool,
        pad_to_max_tokens: bool,
    ) -> None:
        self.num_oov_indices = read_count(num_oov_indices, "num_oov_indices", 0)
        self.mask_token, self.oov_token = (
            None if token is None else self._read_special(token, name)
            for name, token in (("mask_token", mask_token), ("oov_token", oov_token))
        )
        self.invert = bool(invert)
        least = max(2, self._first_id)
        self.max_tokens = (
            None if max_tokens is None else read_count(max_tokens, "max_tokens", least)
        )
        if self._first_id > 2**62:
            raise InvalidArgumentError(f"num_oov_indices is {num_oov_indices}, over 2^62")
        if pad_to_max_tokens and max_tokens is None:
            raise InvalidArgumentError("pad_to_max_tokens=True needs max_tokens")
        if self.invert and oov_token is None:
            raise InvalidArgumentError("invert=True needs an oov_token, to give for unknown ids")
        _refuse_weights(idf_weights)
        self._is_fixed = vocabulary is not None
        if vocabulary is None:
            self._install(constant([], self._token_dtype))
        else:
            self.set_vocabulary(vocabulary)

    def _read_special(self, token: Any, name: str) -> Any:
        raise NotImplementedError

    def _to_array(self, tokens: Tensor) -> Array:
        """The tokens as callers get them."""
        raise NotImplementedError

    def _oov_slots(self, tokens: Tensor) -> Array:
        """Each token's slot, counted from 0, where there are several."""
        raise NotImplementedError

    @property
    def _first_oov_id(self) -> int:
        return int(self.mask_token is not None)

    @property
    def _first_id(self) -> int:
        return self._first_oov_id + self.num_oov_indices

    def _specials(self) -> list[Any]:
        return [self.mask_token] * self._first_oov_id + [self.oov_token] * self.num_oov_indices

    def __call__(self, inputs: Any) -> Any:
        """Give the id of each token or, with `invert=True`, the token of each id.

        Parameters
        ----------
        inputs : array_like, Ragged or SparseTensor
            Tokens or ids, in any shape.

        Returns
        -------
        numpy.ndarray, Ragged or SparseTensor
            The int64 ids, or the tokens, arranged as the inputs are.

        Raises
        ------
        InvalidArgumentError
            If the inputs have the wrong dtype, or one is unknown and `num_oov_indices` is 0.
        """
        taken, given = self._token_dtype, dtypes.int64
        if self.invert:
            taken, given = given, taken
        # Without an OOV slot, a category that no row has must not be looked up.
        column = read_inputs(inputs, taken, "inputs", by_category=self.num_oov_indices > 0)
        if is_inferring():
            spec: Any = TensorSpec(column.data.shape, given)
            return column.spread(spec)
        _, table, by_id = self._entries
        if table is not None:
            return column.spread(self._ids_of(column, table))
        assert by_id is not None
        return column.spread(_tokens_of(column, by_id))

    def _ids_of(self, column: Column, table: StaticHashTable) -> Array:
        ids = self._find(column.data, table)
        if column.absent is not None:
            ids[column.absent] = self._find(constant(self._null, self._token_dtype), table)
        if self.num_oov_indices == 0 and (unknown := np.asarray(ids == _UNKNOWN)).any():
            is_null = column.absent is not None and column.absent.flat[unknown.argmax()]
            raise InvalidArgumentError(
                f"inputs{'' if column.holder is None else '.values'}{first_flagged(unknown)} is "
                f"{'null' if is_null else _shown(column.data, unknown)}, which is not in the "
                "vocabulary; num_oov_indices=1 gives such tokens an id"
            )
        return ids

    def _find(self, tokens: Tensor, table: StaticHashTable) -> Array:
        ids: Array = table.lookup(tokens)
        if self.num_oov_indices > 1:
            missed = np.flatnonzero(ids == _UNKNOWN)
            ids.put(missed, self._first_oov_id + self._oov_slots(select(tokens, missed)))
        return ids

    def adapt(self, data: Any, steps: int | None = None) -> None:
        """Replace the vocabulary with the tokens of `data`, most frequent first.

        As in Keras, ties go to the greater token, and data with no tokens changes nothing. Nulls
        and the special tokens are not counted.

        Parameters
        ----------
        data : array_like, or iterable of array_like
            A list, an array, a column or ragged rows; or any other iterable of those, which is read
            once. Of a batch that is a tuple, such as `(inputs, labels)`, only the first counts.
        steps : int, optional
            The most batches to take from an iterable.

        Raises
        ------
        InvalidArgumentError
            If the layer was made with a vocabulary, or the data has the wrong dtype.

        Examples
        --------
        >>> layer = mk.preprocessing.StringLookup()
        >>> layer.adapt(["to", "be", "or", "to"])
        >>> layer.get_vocabulary()
        ['[UNK]', 'to', 'or', 'be']
        """
        if self._is_fixed:
            raise InvalidArgumentError("A layer that was made with a vocabulary cannot be adapted")
        if data is None:
            raise InvalidArgumentError("data is None; adapt needs tokens, or batches of them")
        _refuse_inference("adapt")
        steps = None if steps is None else read_count(steps, "steps", 0)
        counts = count_tokens(data, self._token_dtype, steps)
        if len(counts):
            counts.remove([self.mask_token, self.oov_token])
            room = None if self.max_tokens is None else self.max_tokens - self._first_id
            self._install(most_frequent(counts, room))

    def set_vocabulary(self, vocabulary: Any, idf_weights: None = None) -> None:
        """Replace the vocabulary.

        Parameters
        ----------
        vocabulary : array_like, str or path-like
            The tokens in the order of their ids, which may begin with the special tokens, as the
            result of `get_vocabulary` does. Or a file with one token on each line; as in Keras,
            its first line gets the first id after the special tokens.
        idf_weights : None
            Must be None.

        Raises
        ------
        InvalidArgumentError
            If the tokens are none, too many for `max_tokens` or of the wrong dtype; or if one is
            null, repeated, or a special token out of its place; or if a file is doubtful.
        NotFoundError
            If the file does not exist.

        Examples
        --------
        >>> layer = mk.preprocessing.IntegerLookup(mask_token=0)
        >>> layer.set_vocabulary([0, -1, 40, 50])
        >>> layer([0, 40, 50, 60])
        array([0, 2, 3, 1])
        """
        _refuse_weights(idf_weights)
        _refuse_inference("set_vocabulary")
        if isinstance(vocabulary, str | bytes | os.PathLike):
            self._install(self._from_file(os.fsencode(vocabulary)))
        else:
            self._install(self._from_array(vocabulary))

    def _from_file(self, path: bytes) -> Tensor:
        # The text reader is slow to import, and most programs never need it.
        from mapkit.preprocessing._files import read_vocabulary  # noqa: PLC0415

        is_utf8 = getattr(self, "encoding", None) == "utf-8"
        tokens = read_vocabulary(path, self._token_dtype, is_utf8)
        if not len(tokens):
            raise InvalidArgumentError(f"The vocabulary file {show(path)} is empty")
        starts_blank = self._token_dtype is dtypes.string and not tokens._strings[0]
        # Keras refuses a blank line, so such a file can only be a saved get_vocabulary().
        if not (starts_blank and self.mask_token in ("", b"")):
            self._refuse_specials(tokens, show(path), "pass its lines as a list")
        if starts_blank:
            return self._from_array(tokens)
        # Keras checks no more of a file, so a port must not be refused for more.
        if not self.invert:
            self._refuse_repeats(tokens)
        return tokens

    def _from_array(self, vocabulary: Any) -> Tensor:
        if isinstance(vocabulary, Set):
            raise InvalidArgumentError("vocabulary is a set, whose order may change; sort it")
        column = read_tokens(vocabulary, self._token_dtype, "vocabulary's tokens", truncates=False)
        tokens = column.data
        if tokens.ndim != 1 or not len(tokens):
            raise InvalidArgumentError(
                f"vocabulary must be a list of one or more tokens, got shape {tokens.shape}"
            )
        # Keras compares Python's values here, so it takes no bytes for a special token that is str.
        is_literal = isinstance(vocabulary, list | tuple | np.ndarray) and (
            isinstance(vocabulary[0], bytes) != isinstance(self._first_special, bytes)
        )
        start = self._first_id if not is_literal and self._begins_with_specials(column) else 0
        if column.absent is not None and column.absent[start:].any():
            raise InvalidArgumentError(
                f"vocabulary[{start + column.absent[start:].argmax()}] is null"
            )
        tokens = select(tokens, np.arange(start, len(tokens)))
        self._refuse_repeats(tokens)
        if self.max_tokens is not None and self._first_id + len(tokens) > self.max_tokens:
            raise InvalidArgumentError(
                f"The vocabulary has {self._first_id + len(tokens)} tokens, with the special "
                f"ones, but max_tokens is {self.max_tokens}"
            )
        if is_literal:
            self._refuse_specials(tokens, "The vocabulary", "give it the same type as theirs")
            return tokens
        for name in ("mask_token", "oov_token") if self.invert else ("mask_token",):
            if (found := is_token(tokens, getattr(self, name))).any():
                raise InvalidArgumentError(
                    f"vocabulary[{start + found.argmax()}] is the {name}. Leave out the special "
                    f"tokens, or begin with all of them, in the order {self._specials()!r:.200}"
                )
        return tokens

    @property
    def _first_special(self) -> Any:
        return self.oov_token if self.mask_token is None else self.mask_token

    def _begins_with_specials(self, column: Column) -> bool:
        count = self._first_id
        if not 0 < count <= len(column.data):
            return False
        head = select(column.data, np.arange(count))
        is_null = np.zeros(count, bool) if column.absent is None else column.absent[:count]
        fits = (
            is_null.copy() if self.oov_token is None else is_token(head, self.oov_token) & ~is_null
        )
        if self.mask_token is not None:
            fits[0] = is_token(head, self.mask_token)[0] and not is_null[0]
        return bool(fits.all())

    def _refuse_specials(self, tokens: Tensor, source: str, remedy: str) -> None:
        """Keras numbers these as ordinary tokens, so either set of ids may be the one in use."""
        head = select(tokens, np.arange(min(len(tokens), 2)))
        is_oov = is_token(head, self.oov_token if self.num_oov_indices else None)
        is_mask = is_token(head, self.mask_token)
        follows_blank = self._token_dtype is dtypes.string and not head._strings[0]
        is_only_mask = is_mask[0] and not self.num_oov_indices
        if is_oov[0] or is_only_mask or ((is_mask[0] or follows_blank) and is_oov[1:2].any()):
            raise InvalidArgumentError(
                f"{source} begins with special tokens. If it is a layer's saved vocabulary, "
                f"{remedy}, with that layer's mask_token and num_oov_indices, to keep its ids. "
                f"Keras would number them as ordinary tokens, which moves every id up by "
                f"{self._first_id}; for those ids, rename them to tokens that no input has."
            )

    def _refuse_repeats(self, tokens: Tensor) -> None:
        repeats = Vocabulary(self._token_dtype).add(tokens) != np.arange(len(tokens))
        if repeats.any():
            raise InvalidArgumentError(f"The vocabulary repeats {_shown(tokens, repeats)}")

    def _install(self, tokens: Tensor) -> None:
        tokens = own(tokens)
        if self.invert:
            known = self._to_array(tokens)
            specials = self._to_array(constant([*self._specials(), self.oov_token], tokens.dtype))
            by_id = np.concatenate([specials[:-1], known, specials[-1:]])
            self._entries = _Entries(tokens, None, by_id)
            return
        keys, ids = tokens, self._first_id + np.arange(len(tokens))
        if self.mask_token is not None:
            keys = concatenate([tokens, constant([self.mask_token], tokens.dtype)])
            ids = np.append(np.where(is_token(tokens, self.mask_token), 0, ids), 0)
        default = self._first_oov_id if self.num_oov_indices == 1 else _UNKNOWN
        table = StaticHashTable(KeyValueTensorInitializer(keys, ids), default)
        self._entries = _Entries(tokens, table, None)

    def get_vocabulary(self, include_special_tokens: bool = True) -> list[Any]:
        """List the tokens in the order of their ids.

        Parameters
        ----------
        include_special_tokens : bool, default True
            Whether to begin with the mask token and an OOV token for each slot, so that a token's
            position is its id.

        Returns
        -------
        list of str or int
            The tokens.

        Raises
        ------
        InvalidArgumentError
            If a string is not valid in the layer's encoding.

        Examples
        --------
        >>> mk.preprocessing.StringLookup(vocabulary=["a"], mask_token="").get_vocabulary()
        ['', '[UNK]', 'a']
        """
        tokens: list[Any] = self._to_array(self._entries.tokens).tolist()
        return self._specials() + tokens if include_special_tokens else tokens

    def vocabulary_size(self) -> int:
        """Count the ids, including those of the mask and the OOV slots.

        Returns
        -------
        int
            The number of rows that an embedding of these ids needs.
        """
        return self._first_id + len(self._entries.tokens)

    def _vocabulary_for_config(self) -> list[Any]:
        return self.get_vocabulary()

    def get_config(self) -> dict[str, Any]:
        vocabulary = self._vocabulary_for_config() if len(self._entries.tokens) else None
        return super().get_config() | {"vocabulary": vocabulary}

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        arguments = dict(config)
        stated = arguments.pop("vocabulary_size", None)
        self = super().from_config(arguments)
        if (
            stated is not None
            and attrs.read_int(stated, "vocabulary_size") != self.vocabulary_size()
        ):
            raise InvalidArgumentError(
                f"The config states a vocabulary_size of {stated}, but gives "
                f"{self.vocabulary_size()} tokens; put the layer's get_vocabulary() in it as "
                "'vocabulary'"
            )
        return self

    def __getstate__(self) -> dict[str, Any]:
        """The tokens stand for the entries, whose form may then change between releases."""
        return vars(self) | {"_entries": self._entries.tokens}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._install(state["_entries"])


def _tokens_of(column: Column, by_id: Array) -> Array:
    ids, unknown = column.data._array, len(by_id) - 1
    is_known = (ids >= 0) & (ids < unknown)
    if column.absent is not None:
        is_known &= ~column.absent
    return by_id[np.where(is_known, ids, unknown).ravel()].reshape(ids.shape)


def _shown(tokens: Tensor, flags: Array) -> str:
    """The first flagged token, for a message."""
    token = select(tokens, np.array([flags.argmax()])).item()
    return f"'{show(token)}'" if isinstance(token, bytes) else str(token)


def _refuse_weights(idf_weights: Any) -> None:
    if idf_weights is not None:
        raise InvalidArgumentError("idf_weights does not apply to output_mode='int'")


def _refuse_inference(method: str) -> None:
    if is_inferring():
        raise TypeError(f"{method} needs real tokens, so call it outside eval_shape")
