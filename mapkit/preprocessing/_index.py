"""The base class of the lookup layers. Ids go to the mask, the OOV slots and then the tokens."""

from __future__ import annotations

import os
from collections.abc import Mapping, Set
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from mapkit._base import attrs, dtypes
from mapkit._base.dtypes import Array, DType
from mapkit._base.messages import format_value
from mapkit._inputs.column import Column, first_flagged
from mapkit._inputs.convert import constant, read
from mapkit._inputs.purpose import Purpose
from mapkit._lookup.initializers import KeyValueTensorInitializer
from mapkit._lookup.layout import own
from mapkit._lookup.static import StaticHashTable
from mapkit._lookup.vocabulary import Vocabulary
from mapkit._native.tensor import Tensor
from mapkit._saving.state import SavedArray, State
from mapkit._tensor.inference import TensorSpec, is_inferring
from mapkit._tensor.selection import concatenate, select
from mapkit.errors import FailedPreconditionError, InvalidArgumentError
from mapkit.preprocessing._config import read_config
from mapkit.preprocessing._encoding import BAG_MODES, DROPPED, Encoding
from mapkit.preprocessing._layer import Layer, read_count
from mapkit.preprocessing._sources import Batch, Counts, batches_of, most_frequent
from mapkit.preprocessing._tokens import (
    as_samples,
    is_token,
    read_inputs,
    read_tokens,
    require_column,
)

_UNKNOWN = -1  # the table's default, unless there is exactly one OOV slot


class _Entries(NamedTuple):
    """A layer's vocabulary. It is replaced as a whole, so that no call sees a partial update."""

    tokens: Tensor  # without the special tokens
    ids: StaticHashTable | None  # from token to id; None if the layer inverts
    by_id: Array | None  # if it inverts: every token, and then the OOV token
    weights: Array | None  # for tf_idf: one for each id


class IndexLookup(Layer):
    """A vocabulary with Keras's ids. Subclasses say what a token is."""

    _token_dtype: ClassVar[DType]
    _null: ClassVar[Any]  # the token that a null is read as
    _modes = ("int", "one_hot", *BAG_MODES)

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
        if self.invert and self.output_mode != "int":
            raise InvalidArgumentError("invert=True needs output_mode='int'")
        self.pad_to_max_tokens = bool(pad_to_max_tokens)
        self._is_fixed = vocabulary is not None
        if vocabulary is None:
            if idf_weights is not None:
                raise InvalidArgumentError("idf_weights needs a vocabulary, and tf_idf as the mode")
            self._install(constant([], self._token_dtype))
        else:
            self.set_vocabulary(vocabulary, idf_weights)

    def _read_special(self, token: Any, name: str) -> Any:
        raise NotImplementedError

    def _to_array(self, tokens: Tensor) -> Array:
        """Convert tokens to the array that callers get, with strings decoded."""
        raise NotImplementedError

    def _oov_slots(self, tokens: Tensor) -> Array:
        """Each unknown token's OOV slot, counted from 0. Used only if there are several slots."""
        raise NotImplementedError

    @property
    def _first_oov_id(self) -> int:
        return int(self.mask_token is not None and self.output_mode == "int")

    @property
    def _first_id(self) -> int:
        return self._first_oov_id + self.num_oov_indices

    @property
    def idf_weights(self) -> Array | None:
        """The float32 weight of each id in tf_idf mode, once there is a vocabulary; or None."""
        weights = self._entries.weights
        return None if weights is None else weights.copy()

    def _specials(self) -> list[Any]:
        oov_tokens = [self.oov_token] * self.num_oov_indices
        return [self.mask_token, *oov_tokens] if self._first_oov_id else oov_tokens

    def __call__(self, inputs: Any) -> Any:
        """Give the id of each token, encoded as `output_mode` says; or the token of each id.

        Parameters
        ----------
        inputs : array_like, Ragged or SparseTensor
            Tokens or ids, in any shape.

        Returns
        -------
        numpy.ndarray, Ragged or SparseTensor
            The int64 ids, or the tokens, arranged as the inputs are. Or vectors, which are
            float32 for tf_idf and otherwise int64.

        Raises
        ------
        InvalidArgumentError
            If the inputs have the wrong dtype, or one is unknown and `num_oov_indices` is 0.
        FailedPreconditionError
            If the layer gives vectors, and has no vocabulary yet.
        """
        entries = self._entries
        return self._encode(self._look_up(self._read(inputs), entries), entries)

    def _call_by_row(self, column: Any) -> Any:
        entries = self._entries
        ids = self._look_up(self._read(column), entries)
        require_column(getattr(ids, "shape", None))
        return ids if self.output_mode == "int" else self._encode(as_samples(ids), entries)

    def _read(self, inputs: Any) -> Column:
        dtype = dtypes.int64 if self.invert else self._token_dtype
        # Without an OOV slot, expand categoricals first: an unused, unknown category would raise.
        return read_inputs(inputs, dtype, "inputs", by_category=self.num_oov_indices > 0)

    def _encode(self, ids: Any, entries: _Entries) -> Any:
        if self.output_mode == "int":
            return ids
        self._require_tokens(entries)
        depth = self._first_id + len(entries.tokens)
        if self.pad_to_max_tokens and self.max_tokens is not None:
            depth = self.max_tokens
        dtype = "int64" if entries.weights is None else "float32"
        return Encoding(self.output_mode, depth, dtype, self.sparse, entries.weights).apply(ids)

    def _require_tokens(self, entries: _Entries) -> None:
        if not len(entries.tokens):
            raise FailedPreconditionError(
                f"This {type(self).__name__} has no tokens yet; call adapt or set_vocabulary"
            )

    def _look_up(self, column: Column, entries: _Entries) -> Any:
        given = self._token_dtype if self.invert else dtypes.int64
        if is_inferring():
            spec: Any = TensorSpec(column.data.shape, given)
            return column.spread(spec)
        table, by_id = entries.ids, entries.by_id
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
        and the special tokens are not counted. For tf_idf, each row is a document. If `data` is a
        vector, each item is a document; but a vector from an iterable of batches is one document.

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
        counts = Counts(self._token_dtype, self.output_mode == "tf_idf")
        for batch in batches_of(data, self._token_dtype, steps):
            counts.add(self._tokens_to_count(batch))
        if len(counts.totals):
            counts.totals.remove([self.mask_token, self.oov_token])
            room = None if self.max_tokens is None else self.max_tokens - self._first_id
            tokens = most_frequent(counts.totals, room)
            self._install(tokens, counts.idf_weights(tokens))

    def _tokens_to_count(self, batch: Batch) -> Batch:
        return batch

    def set_vocabulary(self, vocabulary: Any, idf_weights: Any = None) -> None:
        """Replace the vocabulary.

        Parameters
        ----------
        vocabulary : array_like, str or path-like
            The tokens in the order of their ids, which may begin with the special tokens, as the
            result of `get_vocabulary` does. Or a file with one token on each line; as in Keras,
            its first line gets the first id after the special tokens.
        idf_weights : array_like, optional
            For tf_idf, a weight for each token of `vocabulary`. If that leaves out the OOV slots,
            they get the mean.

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
        _refuse_inference("set_vocabulary")
        weights = self._read_weights(idf_weights)
        if not _is_path(vocabulary):
            tokens, listed = self._from_array(vocabulary)
            self._install(tokens, _one_for_each(weights, listed))
        elif weights is None:
            self._install(self._from_file(os.fsencode(vocabulary)))
        else:
            raise InvalidArgumentError(
                "As in Keras, tf_idf takes no file; pass its lines as a list"
            )

    def _read_weights(self, idf_weights: Any) -> Array | None:
        if self.output_mode != "tf_idf":
            if idf_weights is not None:
                raise InvalidArgumentError(
                    f"idf_weights does not apply to output_mode={self.output_mode!r}"
                )
            return None
        if idf_weights is None:
            raise InvalidArgumentError("output_mode='tf_idf' needs idf_weights with a vocabulary")
        given = read(idf_weights, dtypes.float64, "idf_weights", Purpose.OP).whole("idf_weights")
        if (
            given.ndim != 1
            or given.dtype is dtypes.string
            or dtypes.kind_of(given.dtype) not in "iuf"
        ):
            raise InvalidArgumentError(
                f"idf_weights must be a vector of numbers, got {given.dtype} of shape {given.shape}"
            )
        weights: Array = given._array.astype(np.float64)
        return weights

    def _from_file(self, path: bytes) -> Tensor:
        # The text reader is slow to import, and most programs never need it.
        from mapkit.preprocessing._files import read_vocabulary  # noqa: PLC0415

        is_utf8 = getattr(self, "encoding", None) == "utf-8"
        tokens = read_vocabulary(path, self._token_dtype, is_utf8)
        if not len(tokens):
            raise InvalidArgumentError(f"The vocabulary file {format_value(path)} is empty")
        starts_blank = self._token_dtype is dtypes.string and not tokens._strings[0]
        # Keras refuses a blank line, so such a file can only be a saved get_vocabulary().
        if not (starts_blank and self.mask_token in ("", b"")):
            self._refuse_specials(tokens, format_value(path), "pass its lines as a list")
        if starts_blank:
            return self._from_array(tokens)[0]
        # Keras checks a file only for repeats, so any further check could refuse a working port.
        if not self.invert:
            self._refuse_repeats(tokens)
        return tokens

    def _read_vocabulary(self, vocabulary: Any) -> Column:
        if isinstance(vocabulary, Set):
            raise InvalidArgumentError("vocabulary is a set, whose order may change; sort it")
        column = read_tokens(vocabulary, self._token_dtype, "vocabulary's tokens", truncates=False)
        tokens = column.data
        if tokens.ndim != 1 or not len(tokens):
            raise InvalidArgumentError(
                f"vocabulary must be a list of one or more tokens, got shape {tokens.shape}"
            )
        return column

    def _tokens_from(self, column: Column, start: int) -> Tensor:
        if column.absent is not None and column.absent[start:].any():
            raise InvalidArgumentError(
                f"vocabulary[{start + column.absent[start:].argmax()}] is null"
            )
        return select(column.data, np.arange(start, len(column.data)))

    def _from_array(self, vocabulary: Any) -> tuple[Tensor, int]:
        """The tokens without the special ones, and how many were listed in all."""
        column = self._read_vocabulary(vocabulary)
        # Keras compares Python's values here, so it does not recognize b"[UNK]" as "[UNK]".
        types_differ = isinstance(vocabulary, list | tuple | np.ndarray) and (
            isinstance(vocabulary[0], bytes) != isinstance(self._first_special, bytes)
        )
        start = self._first_id if not types_differ and self._begins_with_specials(column) else 0
        tokens = self._tokens_from(column, start)
        self._refuse_repeats(tokens)
        if self.max_tokens is not None and self._first_id + len(tokens) > self.max_tokens:
            raise InvalidArgumentError(
                f"The vocabulary has {self._first_id + len(tokens)} tokens, with the special "
                f"ones, but max_tokens is {self.max_tokens}"
            )
        if types_differ:
            self._refuse_specials(tokens, "The vocabulary", "give it the same type as theirs")
            return tokens, len(column.data)
        for name in ("mask_token", "oov_token") if self.invert else ("mask_token",):
            if (found := is_token(tokens, getattr(self, name))).any():
                raise InvalidArgumentError(
                    f"vocabulary[{start + found.argmax()}] is the {name}. Leave out the special "
                    f"tokens, or begin with all of them, in the order {self._specials()!r:.200}"
                )
        return tokens, len(column.data)

    @property
    def _first_special(self) -> Any:
        return self.mask_token if self._first_oov_id else self.oov_token

    def _begins_with_specials(self, column: Column) -> bool:
        count = self._first_id
        if not 0 < count <= len(column.data):
            return False
        head = select(column.data, np.arange(count))
        is_null = np.zeros(count, bool) if column.absent is None else column.absent[:count]
        fits = (
            is_null.copy() if self.oov_token is None else is_token(head, self.oov_token) & ~is_null
        )
        if self._first_oov_id:
            fits[0] = is_token(head, self.mask_token)[0] and not is_null[0]
        return bool(fits.all())

    def _refuse_specials(self, tokens: Tensor, source: str, remedy: str) -> None:
        """Refuse leading special tokens that Keras numbers as ordinary: the ids are ambiguous."""
        head = select(tokens, np.arange(min(len(tokens), 2)))
        is_oov = is_token(head, self.oov_token if self.num_oov_indices else None)
        is_mask = is_token(head, self.mask_token if self._first_oov_id else None)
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

    def _install(self, tokens: Tensor, weights: Array | None = None) -> None:
        """Replace the entries. `weights` has one for each token, after any for the OOV slots."""
        tokens = own(tokens)
        if weights is not None:
            missing = self._first_id + len(tokens) - len(weights)
            with np.errstate(over="ignore", invalid="ignore"):
                mean = weights.mean() if len(weights) else 0
                weights = np.concatenate([np.full(missing, mean), weights]).astype(np.float32)
        if self.invert:
            known = self._to_array(tokens)
            specials = self._to_array(constant([*self._specials(), self.oov_token], tokens.dtype))
            by_id = np.concatenate([specials[:-1], known, specials[-1:]])
            self._entries = _Entries(tokens, None, by_id, None)
            return
        keys, ids = tokens, self._first_id + np.arange(len(tokens))
        if self.mask_token is not None:
            keys = concatenate([tokens, constant([self.mask_token], tokens.dtype)])
            masked = 0 if self.output_mode == "int" else DROPPED
            ids = np.append(np.where(is_token(tokens, self.mask_token), masked, ids), masked)
        default = self._first_oov_id if self.num_oov_indices == 1 else _UNKNOWN
        table = StaticHashTable(KeyValueTensorInitializer(keys, ids), default)
        self._entries = _Entries(tokens, table, None, weights)

    def get_vocabulary(self, include_special_tokens: bool = True) -> list[Any]:
        """List the tokens in the order of their ids.

        Parameters
        ----------
        include_special_tokens : bool, default True
            Whether to begin with an OOV token for each slot, after the mask token if that has an
            id, so that a token's position is its id.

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

    def _vocabulary_config(self) -> dict[str, Any]:
        return {"vocabulary": self.get_vocabulary()}

    def get_config(self) -> dict[str, Any]:
        config = super().get_config() | {"vocabulary": None}
        if len(self._entries.tokens):
            config |= self._vocabulary_config()
            if (weights := self._entries.weights) is not None:
                config["idf_weights"] = weights.tolist()
        if self.max_tokens is not None and self.vocabulary_size() > self.max_tokens:
            # The tokens came from a file, which has no limit. As a list, Keras would refuse them.
            if self.pad_to_max_tokens and self.output_mode != "int":
                config["vocabulary_size"] = self.vocabulary_size()
            else:
                config |= {"max_tokens": None, "pad_to_max_tokens": False}
        return config

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        arguments = read_config(config)
        stated, vocabulary, weights = (
            arguments.pop(name, None) for name in ("vocabulary_size", "vocabulary", "idf_weights")
        )
        stated = None if stated is None else attrs.read_int(stated, "vocabulary_size")
        self = cls(**arguments)
        if vocabulary is not None:
            self._is_fixed = True
            self._port_vocabulary(vocabulary, weights, stated)
        if stated is not None and stated != self.vocabulary_size():
            raise InvalidArgumentError(
                f"The config states a vocabulary_size of {stated}, but gives "
                f"{self.vocabulary_size()} tokens; put the layer's get_vocabulary() in it as "
                "'vocabulary'"
            )
        return self

    def _port_vocabulary(self, vocabulary: Any, idf_weights: Any, stated: int | None) -> None:
        """Install a config's vocabulary. `stated` is the config's `vocabulary_size`, if any.

        That size shows whether Keras found special tokens at the start of the list. A list with a
        size was a layer's vocabulary already, so it may exceed `max_tokens`, as a file may.
        """
        if stated is None or _is_path(vocabulary):
            self.set_vocabulary(vocabulary, idf_weights)
            return
        _refuse_inference("from_config")
        column = self._read_vocabulary(vocabulary)
        has_specials = len(column.data) == stated and self._begins_with_specials(column)
        tokens = self._tokens_from(column, self._first_id if has_specials else 0)
        self._adopt(tokens, idf_weights, len(column.data))

    def _adopt(self, tokens: Tensor, idf_weights: Any, listed: int) -> None:
        """Install the vocabulary that a layer had, with a weight for each of `listed` tokens."""
        weights = self._read_weights(idf_weights)
        if weights is not None and self.pad_to_max_tokens and not weights[listed:].any():
            weights = weights[:listed]  # Keras pads its own with zeros
        if not self.invert:
            self._refuse_repeats(tokens)
        self._install(tokens, _one_for_each(weights, listed))

    @classmethod
    def _saved_arrays(cls, state: State) -> list[SavedArray]:
        arrays = [SavedArray("tokens", cls._token_dtype, (), per_entry=True)]
        if count := state.count("weight_count"):
            arrays.append(SavedArray("idf_weights", dtypes.float32, (count,)))
        return arrays

    def _state(self) -> State:
        state, (tokens, _, _, weights) = super()._state(), self._entries
        state.settings |= {"size": len(tokens), "is_fixed": self._is_fixed, "weight_count": 0}
        state.put("tokens", tokens)
        if weights is not None and len(tokens):
            state.settings["weight_count"], state.arrays["idf_weights"] = len(weights), weights
        return state

    def _restore_vocabulary(self, state: State) -> None:
        tokens = state.get("tokens", self._token_dtype, (state.count("size"),))
        is_fixed, count = bool(state.settings["is_fixed"]), state.count("weight_count")
        if len(tokens):
            weights = state.get("idf_weights", dtypes.float32, (count,)) if count else None
            self._adopt(tokens, weights, self._first_id + len(tokens))
        else:
            self._install(tokens)
        self._is_fixed = is_fixed

    def __getstate__(self) -> dict[str, Any]:
        """Pickle the tokens in place of `_entries`, so that its form may change in a release."""
        entries = self._entries
        return vars(self) | {"_entries": entries.tokens, "_weights": entries.weights}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__({"pad_to_max_tokens": False} | state)  # 0.2.0's pickles lack this key
        self._install(state["_entries"], vars(self).pop("_weights", None))


def _is_path(vocabulary: Any) -> bool:
    return isinstance(vocabulary, str | bytes | os.PathLike)


def _one_for_each(weights: Array | None, listed: int) -> Array | None:
    if weights is not None and len(weights) != listed:
        raise InvalidArgumentError(
            f"The vocabulary lists {listed} tokens, but idf_weights has {len(weights)}"
        )
    return weights


def _tokens_of(column: Column, by_id: Array) -> Array:
    ids, unknown = column.data._array, len(by_id) - 1
    is_known = (ids >= 0) & (ids < unknown)
    if column.absent is not None:
        is_known &= ~column.absent
    return by_id[np.where(is_known, ids, unknown).ravel()].reshape(ids.shape)


def _shown(tokens: Tensor, flags: Array) -> str:
    """The first flagged token, for a message."""
    token = select(tokens, np.array([flags.argmax()])).item()
    return f"'{format_value(token)}'" if isinstance(token, bytes) else str(token)


def _refuse_inference(method: str) -> None:
    if is_inferring():
        raise TypeError(f"{method} needs real tokens, so call it outside eval_shape")
