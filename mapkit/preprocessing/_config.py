"""Turns the config that Keras gives or saves into a layer's arguments."""

import re
from collections.abc import Mapping
from typing import Any

from mapkit.errors import InvalidArgumentError

# Config keys that describe a layer's place in its Keras model, and change no result.
_IGNORED_KEYS = ("batch_input_shape", "has_input_vocabulary", "autocast", "shared_object_id")
_DTYPE_NAME = re.compile(r"[a-z_]{3,}\w*")
_SEQUENCES = ("__tuple__", "__numpy__", "__tensor__")


def read_config(config: Mapping[str, Any]) -> dict[str, Any]:
    if not isinstance(config, Mapping):
        raise InvalidArgumentError(f"A config is a mapping, got {type(config).__name__}")
    arguments = {name: each for name, each in config.items() if name not in _IGNORED_KEYS}
    if isinstance(policy := arguments.get("dtype"), Mapping):
        name = _member(policy, "name")  # a mixed policy keeps float32 for these layers' results
        arguments["dtype"] = "float32" if str(name).startswith("mixed_") else name
    arguments = {name: _plain(each, name) for name, each in arguments.items()}
    dtype = arguments.get("dtype")
    if isinstance(dtype, str | bytes) and not _DTYPE_NAME.fullmatch(str(dtype)):
        raise InvalidArgumentError(f"A config's dtype is a name such as 'int64', got {dtype!r:.80}")
    return arguments


def _member(serialized: Mapping[str, Any], name: str) -> Any:
    config = serialized.get("config")
    return config.get(name) if isinstance(config, Mapping) else None


def _plain(value: Any, name: str) -> Any:
    """Undo Keras's JSON forms of bytes, tuples and arrays. No function is ever looked up."""
    if type(value) is list and dict in set(map(type, value)):
        return [_plain(each, name) for each in value]
    if not isinstance(value, Mapping) or "class_name" not in value:
        return value
    kind, content = value["class_name"], _member(value, "value")
    if kind == "__bytes__" and isinstance(content, str):
        return content.encode()
    if kind in _SEQUENCES and content is not None:
        return _plain(content, name)
    called = value.get("config") if kind == "function" else kind
    raise InvalidArgumentError(
        f"{name} is the Python object {called!r:.80}, which a config only names. Give {name!r} "
        "again; a function must work on NumPy's strings"
    )
