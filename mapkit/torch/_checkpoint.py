"""An embedding as the tensors of a state_dict, and back."""

import json
from typing import Any

import numpy as np
import torch

from mapkit._embedding.embedding import Embedding
from mapkit._saving.saveable import unpickle
from mapkit._saving.state import FORMAT_VERSION

_SETTINGS = "settings"  # JSON, as bytes
NAMES = (
    _SETTINGS,
    "keys",
    "keys.bytes",
    "keys.offsets",
    "values",
    "moments",
    "recency",
    "counters",
)


def to_tensors(table: Embedding) -> dict[str, torch.Tensor]:
    state = table._sound_state().without_index()
    settings = json.dumps({"format_version": FORMAT_VERSION, **state.settings}).encode()
    arrays = {_SETTINGS: np.frombuffer(settings, np.uint8), **state.arrays}
    return {name: torch.from_numpy(array.copy()) for name, array in arrays.items()}


def load_tensors(table: Embedding, tensors: dict[str, Any]) -> None:
    """Replace the table's contents and settings, but keep its optimizer's rates."""
    arrays = {name: tensor.numpy(force=True) for name, tensor in tensors.items()}
    settings = json.loads(arrays.pop(_SETTINGS).tobytes())
    loaded = unpickle(Embedding, settings.pop("format_version"), settings, arrays)
    assert isinstance(loaded, Embedding)
    for what, saved, own in [
        ("dim", loaded.dim, table.dim),
        ("key dtype", loaded.key_dtype, table.key_dtype),
        ("optimizer", loaded.optimizer._name, table.optimizer._name),
    ]:
        if saved != own:
            raise ValueError(f"the checkpoint's {what} is {saved}, but the module's is {own}")
    table._become(loaded)
