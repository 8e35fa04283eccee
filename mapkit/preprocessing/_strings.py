"""The base class of the layers whose tokens are strings, which knows their encoding."""

from __future__ import annotations

import codecs
import functools
from typing import Any

import numpy as np

from mapkit._base import attrs, dtypes
from mapkit._base.dtypes import Array
from mapkit._base.messages import format_value
from mapkit._native.tensor import Tensor
from mapkit.errors import InvalidArgumentError
from mapkit.preprocessing._index import IndexLookup


class StringIndex(IndexLookup):
    """Tokens are held as bytes. A `str` goes in as UTF-8, and comes out by `encoding`."""

    _token_dtype = dtypes.string
    _null = ""
    encoding: str

    @property
    def _is_utf8(self) -> bool:
        return codecs.lookup(self.encoding).name == "utf-8"

    def _read_special(self, token: Any, name: str) -> str | bytes:
        encoded = attrs.read_string(token, name)
        return str(token) if isinstance(token, str) else encoded

    def _to_array(self, tokens: Tensor) -> Array:
        try:
            if self._is_utf8:
                return tokens._strings.to_array(tokens.shape, as_text=True)
            decode = functools.partial(bytes.decode, encoding=self.encoding)
            texts = np.fromiter(map(decode, tokens._array.flat), object, tokens.size)
            return texts.reshape(tokens.shape)
        except UnicodeDecodeError as error:
            raise InvalidArgumentError(
                f"The token '{format_value(error.object)}' is not valid {self.encoding}; "
                "pass the layer its encoding, such as encoding='latin-1'"
            ) from None

    def _vocabulary_config(self) -> dict[str, Any]:
        tokens = self._entries.tokens
        if self._is_utf8 and tokens._strings.first_not_utf8() is None:
            return super()._vocabulary_config()
        # Give bytes: `from_config` would encode a str as UTF-8, which makes it another token.
        if self.output_mode != "tf_idf":
            return {"vocabulary": list(tokens._array)}
        specials = [each.encode() if isinstance(each, str) else each for each in self._specials()]
        return {
            "vocabulary": [*specials, *tokens._array],
            "vocabulary_size": self.vocabulary_size(),
        }

    def _port_vocabulary(self, vocabulary: Any, idf_weights: Any, stated: int | None) -> None:
        if not self._is_utf8 and isinstance(vocabulary, list | tuple):
            vocabulary = self._as_stored(list(vocabulary))
        super()._port_vocabulary(vocabulary, idf_weights, stated)

    def _as_stored(self, vocabulary: list[Any]) -> list[Any]:
        """Undo the decoding of Keras's `get_vocabulary`, which gives tokens as NumPy's str."""
        specials = self._specials() if self._first_id <= len(vocabulary) else None
        tokens = vocabulary[self._first_id :]
        if specials != vocabulary[: self._first_id] or not all(isinstance(t, str) for t in tokens):
            return vocabulary
        try:
            stored = [token.encode(self.encoding) for token in tokens]
        except UnicodeEncodeError:  # so they were not decoded
            return vocabulary
        if stored == [token.encode() for token in tokens]:
            return vocabulary
        if not all(isinstance(token, np.str_) for token in tokens):
            raise InvalidArgumentError(
                f"With encoding={self.encoding!r}, a vocabulary of str has two meanings, so give "
                f"its tokens as bytes: token.encode({self.encoding!r}) if they came from "
                "get_vocabulary(), or token.encode() if they were given to the layer"
            )
        return vocabulary[: self._first_id] + stored


def read_encoding(encoding: Any) -> str:
    try:
        "a".encode(encoding)
    except (LookupError, TypeError, ValueError):
        raise InvalidArgumentError(f"{encoding!r:.80} is not a text encoding") from None
    return str(encoding)
