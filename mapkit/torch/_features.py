"""Names and batches of features, for every module that takes many, live or frozen."""

import urllib.parse
from typing import Any

from mapkit.errors import InvalidArgumentError


def escape_name(feature: str) -> str:
    """A feature's name without dots, which would start a new level in a state dict."""
    return urllib.parse.quote(feature).replace(".", "%2E")


def feature_of(batch: Any, name: str) -> Any:
    try:
        return batch[name]
    except Exception:  # each library has an error of its own for this
        raise InvalidArgumentError(f"The batch has no feature {name!r}") from None


def refuse_inverse_indices(batch: Any) -> None:
    if hasattr(type(batch), "inverse_indices_or_none") and batch.inverse_indices_or_none():
        raise InvalidArgumentError(
            "A KeyedJaggedTensor with inverse_indices has no bag for each example; expand it"
        )
