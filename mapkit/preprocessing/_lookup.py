"""The layers that give ids from a vocabulary of strings or of integers."""

from __future__ import annotations

from typing import Any

from mapkit._base import attrs, dtypes
from mapkit._base.dtypes import Array, DTypeLike
from mapkit._base.memory_errors import translates_memory_errors
from mapkit._native.tensor import Tensor
from mapkit.errors import InvalidArgumentError
from mapkit.preprocessing._index import IndexLookup
from mapkit.preprocessing._layer import read_salt
from mapkit.preprocessing._strings import StringIndex, read_encoding
from mapkit.preprocessing._tokens import LEAST_INTEGER, buckets_of

_SETTINGS: tuple[str, ...] = (
    "max_tokens",
    "num_oov_indices",
    "mask_token",
    "oov_token",
    "invert",
    "salt",
)
_SETTINGS += ("output_mode", "sparse", "pad_to_max_tokens")


@translates_memory_errors
class StringLookup(StringIndex, kind="StringLookup"):
    """Map strings to ids, or ids to strings, as `keras.layers.StringLookup` does.

    Call the layer on a batch. The mask has id 0 if there is one, the out-of-vocabulary (OOV) slots
    come next, and then the vocabulary. A null is read as the empty string.

    Parameters
    ----------
    max_tokens : int, optional
        The most ids, including those of the mask and the OOV slots.
    num_oov_indices : int, default 1
        The number of OOV slots. An unknown token is hashed to one of them; with none, it is an
        error.
    mask_token : str, optional
        The token that gets id 0.
    oov_token : str, default "[UNK]"
        What `get_vocabulary` and `invert` give for an OOV slot.
    vocabulary : array_like, str or path-like, optional
        The tokens, or a file of them, as for `set_vocabulary`. Without it, call `adapt`.
    idf_weights : array_like, optional
        For tf_idf, a weight for each token of `vocabulary`.
    invert : bool, default False
        Whether to map ids to tokens, which are `str`.
    output_mode : {"int", "one_hot", "multi_hot", "count", "tf_idf"}, default "int"
        Whether to give ids, a vector for each token, or a vector for each row. The vectors have
        no column for the mask, so the OOV slots come first.
    pad_to_max_tokens : bool, default False
        Whether the vectors have `max_tokens` columns, however few the tokens are.
    sparse : bool, default False
        Whether the vectors are a SparseTensor.
    encoding : str, default "utf-8"
        Decodes the tokens that the layer gives back. A `str` always goes in as UTF-8.
    salt : int or list of two ints, optional
        With a salt, OOV slots are chosen by SipHash under that key. Without, by FarmHash.
    name, dtype, trainable, oov_method : optional
        As in Keras, these have no effect on the ids or their dtype.

    Raises
    ------
    InvalidArgumentError
        If an argument or the vocabulary is invalid.
    NotFoundError
        If the vocabulary's file does not exist.

    Examples
    --------
    >>> layer = mk.preprocessing.StringLookup(vocabulary=["red", "green"], mask_token="")
    >>> layer(["green", "teal", ""])
    array([3, 1, 0])
    >>> names = layer.get_vocabulary()
    >>> mk.preprocessing.StringLookup(vocabulary=names, mask_token="", invert=True)([3, 1])
    array(['green', '[UNK]'], dtype=object)
    """

    _settings = (*_SETTINGS, "encoding")

    def __init__(
        self,
        max_tokens: int | None = None,
        num_oov_indices: int = 1,
        mask_token: str | bytes | None = None,
        oov_token: str | bytes | None = "[UNK]",
        vocabulary: Any = None,
        idf_weights: Any = None,
        invert: bool = False,
        output_mode: str = "int",
        pad_to_max_tokens: bool = False,
        sparse: bool = False,
        encoding: str = "utf-8",
        name: str | None = None,
        salt: int | list[int] | tuple[int, int] | None = None,
        *,
        dtype: object = None,
        trainable: bool = True,
        oov_method: str = "floormod",
    ) -> None:
        super().__init__(output_mode, sparse, name)
        _check_oov_method(oov_method)
        self.encoding, self.salt = read_encoding(encoding), read_salt(salt)
        self._set_up(
            *(max_tokens, num_oov_indices, mask_token, oov_token),
            *(vocabulary, idf_weights, invert, pad_to_max_tokens),
        )

    def _oov_slots(self, tokens: Tensor) -> Array:
        return buckets_of(tokens, self.num_oov_indices, self.salt)


@translates_memory_errors
class IntegerLookup(IndexLookup, kind="IntegerLookup"):
    """Map integers to ids, or ids to integers, as `keras.layers.IntegerLookup` does.

    Call the layer on a batch. The mask has id 0 if there is one, the out-of-vocabulary (OOV) slots
    come next, and then the vocabulary. Inputs are cast to int64 as in Keras: a float loses its
    fraction, and NaN and nulls become -2**63.

    Parameters
    ----------
    max_tokens : int, optional
        The most ids, including those of the mask and the OOV slots.
    num_oov_indices : int, default 1
        The number of OOV slots. An unknown token gets one of them; with none, it is an error.
    mask_token : int, optional
        The token that gets id 0.
    oov_token : int, default -1
        What `get_vocabulary` and `invert` give for an OOV slot.
    vocabulary : array_like, str or path-like, optional
        The tokens, or a file of them, as for `set_vocabulary`. Without it, call `adapt`.
    vocabulary_dtype : {"int64"}, default "int64"
        The dtype of the tokens. As in Keras, only int64 is allowed.
    idf_weights : array_like, optional
        For tf_idf, a weight for each token of `vocabulary`.
    invert : bool, default False
        Whether to map ids to tokens.
    output_mode : {"int", "one_hot", "multi_hot", "count", "tf_idf"}, default "int"
        Whether to give ids, a vector for each token, or a vector for each row. The vectors have
        no column for the mask, so the OOV slots come first.
    sparse : bool, default False
        Whether the vectors are a SparseTensor.
    pad_to_max_tokens : bool, default False
        Whether the vectors have `max_tokens` columns, however few the tokens are.
    oov_method : {"floormod", "farmhash"}, default "floormod"
        Whether an unknown token's slot is the token modulo the number of slots, or its hash.
    salt : int or list of two ints, optional
        With "farmhash", hash by SipHash under this key instead.
    name, dtype, trainable : optional
        As in Keras, these have no effect on the ids or their dtype.

    Raises
    ------
    InvalidArgumentError
        If an argument or the vocabulary is invalid.
    NotFoundError
        If the vocabulary's file does not exist.

    Examples
    --------
    >>> layer = mk.preprocessing.IntegerLookup(num_oov_indices=2)
    >>> layer.adapt([40, 50, 40])
    >>> layer([40, 50, 8, -7])
    array([2, 3, 0, 1])
    """

    _settings = (*_SETTINGS, "oov_method")
    _token_dtype = dtypes.int64
    _null = LEAST_INTEGER

    def __init__(
        self,
        max_tokens: int | None = None,
        num_oov_indices: int = 1,
        mask_token: int | None = None,
        oov_token: int | None = -1,
        vocabulary: Any = None,
        vocabulary_dtype: DTypeLike = "int64",
        idf_weights: Any = None,
        invert: bool = False,
        output_mode: str = "int",
        sparse: bool = False,
        pad_to_max_tokens: bool = False,
        oov_method: str = "floormod",
        salt: int | list[int] | tuple[int, int] | None = None,
        name: str | None = None,
        *,
        dtype: object = None,
        trainable: bool = True,
    ) -> None:
        super().__init__(output_mode, sparse, name)
        if attrs.read_dtype(vocabulary_dtype, "vocabulary_dtype") is not dtypes.int64:
            raise InvalidArgumentError(f"vocabulary_dtype must be int64, got {vocabulary_dtype}")
        _check_oov_method(oov_method)
        if salt is not None and oov_method != "farmhash":
            raise InvalidArgumentError("A salt needs oov_method='farmhash'")
        self.oov_method, self.salt = oov_method, read_salt(salt)
        self._set_up(
            *(max_tokens, num_oov_indices, mask_token, oov_token),
            *(vocabulary, idf_weights, invert, pad_to_max_tokens),
        )

    def _read_special(self, token: Any, name: str) -> int:
        return attrs.read_int(token, name)

    def _to_array(self, tokens: Tensor) -> Array:
        return tokens._array

    def _oov_slots(self, tokens: Tensor) -> Array:
        if self.oov_method == "floormod":
            return tokens._array % self.num_oov_indices
        return buckets_of(tokens, self.num_oov_indices, self.salt)


def _check_oov_method(method: str) -> None:
    if method not in ("floormod", "farmhash"):
        raise InvalidArgumentError(
            f"oov_method must be 'floormod' or 'farmhash', got {method!r:.80}"
        )
