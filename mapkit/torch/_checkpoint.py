"""Converts an embedding to the tensors of a state_dict, and back."""

import json
from typing import Any

import numpy as np
import torch

from mapkit._embedding import training
from mapkit._embedding.embedding import Embedding
from mapkit._saving.state import FORMAT_VERSION, check_version

SETTINGS = "settings"  # The name of the uint8 tensor that holds the settings as JSON.


def to_tensors(table: Embedding) -> dict[str, torch.Tensor]:
    state = training.state_of(table)
    settings = json.dumps({"format_version": FORMAT_VERSION, **state.settings}).encode()
    arrays = {SETTINGS: np.frombuffer(settings, np.uint8), **state.arrays}
    return {name: torch.from_numpy(array.copy()) for name, array in arrays.items()}


def load_tensors(table: Embedding, tensors: dict[str, Any]) -> list[str]:
    """Load `tensors` into `table`, and return the names of any that it has no use for."""
    settings = json.loads(tensors[SETTINGS].numpy(force=True).tobytes())
    version = settings.pop("format_version")
    check_version(version, "The state of this Embedding")
    names = training.array_names(settings)
    arrays = {name: tensors[name].numpy(force=True) for name in names if name in tensors}
    training.load_state(table, version, settings, arrays)
    return [name for name in tensors if name not in (SETTINGS, *names)]
