"""Finds the layers in a saved model's config, and the folder that Keras gave each.

Keras names a folder after the layer's class and its place among its model's layers, as in
`layers/sequential/layers/string_lookup_1`. Under a class of the user's own, folders follow
attributes, which the config does not show.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from typing import Any, NamedTuple

_KERAS = ("keras", "tf_keras", "tensorflow")
_MODELS = ("Functional", "Sequential", "Pipeline")
# A config with all the keys of one set belongs to a subclass of a preprocessing layer.
_SUBCLASS_KEYS = (
    {"num_oov_indices", "oov_token"},
    {"standardize", "ngrams"},
    {"num_bins", "output_mode"},
    {"num_tokens", "output_mode"},
)


class Found(NamedTuple):
    """A preprocessing layer in a saved model's config."""

    kind: str
    config: dict[str, Any]
    owners: tuple[str, ...]  # the names of the models and layers around it, outermost first
    folder: str  # ends with a slash
    is_placed: bool  # whether `folder` is the layer's own, and not just an ancestor of it
    takes_ids: bool = False  # whether it is a FeatureSpace's cross

    @property
    def name(self) -> str:
        return str(self.config["name"])


def find_layers(model: Any, kinds: Collection[str]) -> Iterator[Found]:
    """Yield the layers of these classes, in the order in which Keras saved them."""
    if not _is_serialized(model):
        raise ValueError("its config.json describes no model")
    return _walk(model, kinds, (), "", True)


def find_subclass(model: Any, is_empty: bool) -> str | None:
    """Name a user's class that subclasses a preprocessing layer, or may hide such layers.

    `is_empty` says that no layer was found, which makes a custom model with no "layers" suspect.
    """
    if is_empty and not _is_of_keras(model) and "layers" not in model["config"]:
        return str(model["class_name"])
    pending = [model]
    while pending:
        entry = pending.pop()
        if not _is_of_keras(entry) and any(
            keys <= entry["config"].keys() for keys in _SUBCLASS_KEYS
        ):
            return str(entry["class_name"])
        pending += _serialized_in(entry["config"])
    return None


def _is_of_keras(entry: Any) -> bool:
    return str(entry.get("module", "keras")).partition(".")[0] in _KERAS


def _is_serialized(value: Any) -> bool:
    return (
        isinstance(value, dict)
        and isinstance(value.get("class_name"), str)
        and isinstance(value.get("config"), dict)
    )


def _walk(
    entry: Any, kinds: Collection[str], owners: tuple[str, ...], folder: str, is_placed: bool
) -> Iterator[Found]:
    kind, config = entry["class_name"], entry["config"]
    is_of_keras = _is_of_keras(entry)
    if is_of_keras and kind in kinds:
        yield Found(kind, config, owners, folder, is_placed)
        return
    owners = (*owners, str(config.get("name", kind)))
    children: Iterable[tuple[Any, str | None]]
    crosses = []
    if is_of_keras and kind == "FeatureSpace":
        features = [
            _named(each["config"]["preprocessor"], name)
            for name, each in dict(config["features"]).items()
        ]
        crosses = [_crossing_config(each["config"]) for each in config.get("crosses") or ()]
        children = _in_folders(features, "preprocessors")
    elif (is_of_keras and kind in _MODELS) or {"layers", "input_layers"} <= config.keys():
        children = _in_folders(config["layers"], "layers")
    else:
        children = ((each, None) for each in _serialized_in(config))
    for child, place in children:
        if is_placed and place is not None:
            yield from _walk(child, kinds, owners, f"{folder}{place}/", True)
        else:
            yield from _walk(child, kinds, owners, folder, False)
    for cross in crosses:
        yield Found("HashedCrossing", cross, owners, folder, is_placed=False, takes_ids=True)


def _in_folders(entries: Iterable[Any], container: str) -> Iterator[tuple[Any, str]]:
    seen: Counter[str] = Counter()
    for entry in entries:
        name = _snake_case(entry["class_name"][:200])
        if _is_serialized(entry):
            yield entry, f"{container}/{name}_{seen[name]}" if seen[name] else f"{container}/{name}"
        seen[name] += 1


def _snake_case(name: str) -> str:
    letters = re.sub(r"\W", "", name)
    return re.sub("(?<=.)(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])", "_", letters).lower()


def _serialized_in(value: Any) -> Iterator[Any]:
    for each in value.values() if isinstance(value, dict) else value:
        if _is_serialized(each):
            yield each
        elif isinstance(each, dict | list):
            yield from _serialized_in(each)


def _named(entry: Any, name: str) -> Any:
    """Rename a feature's layer after the feature: its own name does not identify the column."""
    return entry | {"config": entry["config"] | {"name": name}} if _is_serialized(entry) else entry


def _crossing_config(cross: dict[str, Any]) -> dict[str, Any]:
    """The config of the layer that a FeatureSpace makes for a cross. Keras does not save it."""
    names = cross["feature_names"]
    names = names["config"]["value"] if isinstance(names, dict) else names
    return {"name": "_X_".join(names), "num_bins": cross["crossing_dim"]}
