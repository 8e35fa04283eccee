"""Finds the keys of a JSON vocabulary, in order of id, in each form that models ship."""

import itertools
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from mapkit._base.dtypes import DType, string
from mapkit._base.messages import format_value, readable
from mapkit._text.json_text import opening_of, parse_in_batches, parse_whole
from mapkit.errors import InvalidArgumentError

_Pairs = Iterable[tuple[Any, Any]]

# Marks a config.json or tokenizer.json. In a plain vocabulary, a number follows these names.
_NESTED = re.compile(r'"(id2label|vocab)"\s*+:\s*+[\[{]')
_FORMS = (
    "A JSON vocabulary is a list of keys, an object from keys to ids or from ids to keys, a"
    " tokenizer.json, or a config.json with an 'id2label'. For any other, use json.load and"
    " Vocabulary.from_keys."
)


def keys_in_order(path: bytes, text: str, key_dtype: DType) -> Iterator[list[Any]]:
    """The keys in batches, which are not yet known to be of the right type."""
    if opening_of(text) != "{":
        return parse_in_batches(path, text)
    try:
        members = itertools.chain.from_iterable(parse_in_batches(path, text))
        keys = _order_by_id(path, _keys_and_ids(members))
    except InvalidArgumentError:
        if not _NESTED.search(text):
            raise
        keys = _order_by_id(path, _pairs_of_model(path, dict(parse_whole(path, text))))
    return iter(
        [keys if key_dtype is string else [_as_number(path, key, key_dtype) for key in keys]]
    )


def _pairs_of_model(path: bytes, document: dict[str, Any]) -> _Pairs:
    """The (key, id) pairs of a config.json or a tokenizer.json."""
    if isinstance(labels := document.get("id2label"), tuple):
        return _keys_and_ids(labels, names_are_ids=True)
    model, added = document.get("model"), document.get("added_tokens") or []
    vocab = dict(model).get("vocab") if isinstance(model, tuple) else None
    if isinstance(vocab, list) and all(isinstance(each, list) and each for each in vocab):
        vocab = tuple(
            (each[0], number) for number, each in enumerate(vocab)
        )  # each is [key, score]
    is_listed = isinstance(added, list) and all(isinstance(each, tuple) for each in added)
    if not (isinstance(vocab, tuple) and is_listed):
        raise InvalidArgumentError(
            f"{format_value(path)} has no keys where they are expected. {_FORMS}"
        )
    # An added token may be in the model's vocabulary too, or come after it.
    keys = {number: key for key, number in vocab if type(number) is int}
    more = [(token.get("content"), token.get("id")) for token in map(dict, added)]
    return [*vocab, *((key, n) for key, n in more if type(n) is not int or keys.get(n) != key)]


def _keys_and_ids(members: _Pairs, names_are_ids: bool = False) -> _Pairs:
    """An object's (key, id) pairs. Its names are the ids if the first is an id of a string."""
    members = iter(members)
    first = list(itertools.islice(members, 1))
    members = itertools.chain(first, members)
    if names_are_ids or any(_is_id(name) and type(value) is str for name, value in first):
        return ((key, int(name) if _is_id(name) else name) for name, key in members)
    return members


def _is_id(name: str) -> bool:
    return bool(re.fullmatch(r"-?[0-9]{1,18}", name))


def _order_by_id(path: bytes, pairs: _Pairs) -> list[Any]:
    keys: dict[float, Any] = {}
    count = 0
    for key, number in pairs:
        if not (type(number) is int or (type(number) is float and number.is_integer())):
            raise InvalidArgumentError(
                f"{format_value(path)} gives {_describe(key)} an id that is not an integer:"
                f" {_describe(number)}. {_FORMS}"
            )
        keys[number] = key
        count += 1
    try:
        return [keys[number] for number in range(count)]
    except KeyError as absent:
        raise InvalidArgumentError(
            f"{format_value(path)} has {count} keys but none with the id {absent}, and a"
            " Vocabulary's ids are 0, 1, 2... A StaticHashTable keeps any ids, as in"
            " StaticHashTable(json.load(file), -1) for an object from keys to ids."
        ) from None


def _describe(value: Any) -> str:
    nested: dict[type, str] = {list: "a list", tuple: "an object"}
    return nested.get(type(value)) or readable(repr(value)[:60])


def _as_number(path: bytes, key: Any, dtype: DType) -> Any:
    """Parse a key for a numeric dtype: JSON quotes an object's names, even numbers."""
    try:
        if isinstance(key, str) and opening_of(key):
            raise ValueError("a list or an object may be costly to parse, and is no number")
        return json.loads(key) if isinstance(key, str) else key
    except ValueError:
        raise InvalidArgumentError(
            f"{format_value(path)} has keys that are not {dtype.name}. Pass key_dtype=str."
        ) from None
