"""`load_keras`: makes the layers that a `.keras` file describes."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import TYPE_CHECKING, Any

from mapkit._base.memory_errors import translates_memory_errors
from mapkit._inputs.convert import constant
from mapkit._saving.file_format import as_path
from mapkit.errors import InvalidArgumentError
from mapkit.preprocessing._categories import CategoryEncoding
from mapkit.preprocessing._config import read_config
from mapkit.preprocessing._crossing import HashedCrossing
from mapkit.preprocessing._hashing import Hashing
from mapkit.preprocessing._index import IndexLookup
from mapkit.preprocessing._layer import Layer
from mapkit.preprocessing._lookup import IntegerLookup, StringLookup
from mapkit.preprocessing._model_config import Found, find_layers, find_subclass
from mapkit.preprocessing._strings import StringIndex
from mapkit.preprocessing._text import TextVectorization

if TYPE_CHECKING:
    from mapkit.preprocessing._zip import Archive

MOST_LAYERS = 10_000
MOST_IDS = 30_000_000  # the total of all layers' OOV slots and vocabulary files' lines
_LOOKUPS = (StringLookup, IntegerLookup, TextVectorization)
_CLASSES: dict[str, type[Layer]] = {
    each.__name__: each for each in (*_LOOKUPS, Hashing, HashedCrossing, CategoryEncoding)
}


@translates_memory_errors
def load_keras(
    path: str | bytes | os.PathLike[Any],
    *,
    names: Iterable[str] | None = None,
    overrides: Mapping[str, Mapping[str, Any]] | None = None,
) -> dict[str, Any]:
    """Load the layers of a `.keras` file that `mapkit.preprocessing` has, with their vocabularies.

    It needs neither TensorFlow nor Keras, runs no code from the file, and opens no other file that
    it names. Only the weights of an adapted tf_idf layer need h5py.

    A FeatureSpace gives the layers of its `preprocessors` and `crossers`, under names such as "a"
    and "a_X_b". They give ids, without the space's one-hot encoding. A cross takes the ids of its
    features, not their raw values: `layers["a_X_b"]((layers["a"](a), layers["b"](b)))`.

    Parameters
    ----------
    path : str, bytes or path-like
        A model that Keras 3 or tf_keras saved.
    names : iterable of str, optional
        The layers to load. By default, all of them.
    overrides : mapping, optional
        For a layer's name, the arguments that replace those in its config. A `standardize` or
        `split` function must be given here, since the file only names it.

    Returns
    -------
    dict
        The layers by name. Where layers in different nested models share a name, each is under
        its path, as in "encoder/lookup".

    Raises
    ------
    InvalidArgumentError
        If a layer cannot be made from what the file holds, or there is none of a given name.
    DataLossError
        If the file is damaged or over a limit: 64 MiB of config, 256 MiB of vocabularies, 30
        million ids or 10,000 layers.
    NotFoundError
        If `path` does not exist.
    FailedPreconditionError
        If `path` is not a regular file, or h5py is needed and missing.

    Examples
    --------
    >>> import json, zipfile
    >>> layer = {"class_name": "StringLookup", "config": {"name": "city", "vocabulary": ["Oslo"]}}
    >>> with zipfile.ZipFile("model.keras", "w") as archive:  # as model.save("model.keras") would
    ...     model = {"class_name": "Sequential", "config": {"layers": [layer]}}
    ...     archive.writestr("config.json", json.dumps(model))
    >>> mk.preprocessing.load_keras("model.keras")["city"](["Oslo", "Rome"])
    array([1, 0])
    """
    # zipfile is slow to import, and `mapkit.load` imports this module.
    from mapkit.preprocessing._zip import open_archive  # noqa: PLC0415

    if isinstance(names, str | bytes) or not isinstance(names, Iterable | None):
        raise InvalidArgumentError(f"names must be a list of names, got {names!r:.80}")
    overrides = {} if overrides is None else overrides
    if not (
        isinstance(overrides, Mapping) and all(isinstance(x, Mapping) for x in overrides.values())
    ):
        raise InvalidArgumentError("overrides must map each layer's name to a dict of arguments")
    with open_archive(as_path(path)) as archive:
        model = archive.config()
        found = list(islice(find_layers(model, _CLASSES), MOST_LAYERS + 1))
        archive.require_within("its layers", len(found), MOST_LAYERS)
        layers = _by_name(
            _without_repeats(_assign_folders(found, archive.folders), archive.folders)
        )
        wanted = list(layers if names is None else names)
        loader = _Loader(archive)
        refusal = _check_names([*wanted, *overrides], layers)
        if refusal is None and names is None:
            refusal = _check_all_claimed(layers, archive.folders) or _check_classes(model, layers)
        loaded = {}
        for name in wanted if refusal is None else ():
            try:
                loaded[name] = loader.load(layers[name], overrides.get(name, {}))
            except (InvalidArgumentError, TypeError) as error:
                refusal = (
                    f"Cannot load the {layers[name].kind} {name!r:.200}: {error}. Arguments go in "
                    f"overrides={{{name!r:.200}: {{...}}}}, and names=[...] leaves a layer out"
                )
                break
    if refusal is not None:  # raised out here, since the file is not damaged
        raise InvalidArgumentError(f"{archive.path}: {refusal}")
    return loaded


def _has_file(layer: Found) -> bool:
    """Whether Keras saves this layer's vocabulary in a file, and not in the config."""
    return _CLASSES[layer.kind] in _LOOKUPS and layer.config.get("vocabulary") is None


def _assign_folders(layers: list[Found], folders: set[str]) -> list[Found]:
    """Give a layer its folder where a parent folder has just one such layer and one vocabulary."""
    needs = Counter(each.folder for each in layers if not each.is_placed and _has_file(each))
    within: dict[str, list[str]] = {folder: [] for folder, count in needs.items() if count == 1}
    if not within:
        return layers
    for folder in folders:
        parts = folder.split("/", 64)
        for depth in range(len(parts)):
            within.get("".join(f"{part}/" for part in parts[:depth]), []).append(folder)
    return [
        each._replace(folder=within[each.folder][0], is_placed=True)
        if not each.is_placed and _has_file(each) and len(within.get(each.folder, ())) == 1
        else each
        for each in layers
    ]


def _without_repeats(layers: list[Found], folders: set[str]) -> list[Found]:
    """Drop a shared layer's repeats: each model's config lists it, but only the first has files."""
    seen: set[tuple[str, str]] = set()
    kept = []
    for layer in layers:
        # Keras adds an id to a shared dtype policy, so compare only the policy's config.
        policy = layer.config.get("dtype")
        dtype = policy.get("config") if isinstance(policy, dict) else policy
        identity = layer.kind, repr(layer.config | {"dtype": dtype})
        if identity not in seen or (layer.is_placed and layer.folder in folders):
            kept.append(layer)
        seen.add(identity)
    return kept


def _by_name(layers: list[Found]) -> dict[str, Found]:
    uses = Counter(each.name for each in layers)
    named = {
        "/".join([*each.owners[1:], each.name]) if uses[each.name] > 1 else each.name: each
        for each in layers
    }
    if len(named) < len(layers):
        raise ValueError("two layers of one model have the same name")
    return named


def _check_names(names: list[str], layers: dict[str, Found]) -> str | None:
    unknown = [name for name in names if not (isinstance(name, str) and name in layers)]
    return f"It has no layer {unknown[0]!r:.200}, only {list(layers)!r:.1000}" if unknown else None


def _check_all_claimed(layers: dict[str, Found], folders: set[str]) -> str | None:
    """An error's text if a vocabulary belongs to no known layer, which would be left out."""
    unclaimed = folders - {each.folder for each in layers.values() if each.is_placed}
    unplaced = tuple(
        each.folder for each in layers.values() if not each.is_placed and _has_file(each)
    )
    if not (unclaimed := {folder for folder in unclaimed if not folder.startswith(unplaced)}):
        return None
    return (
        f"Its config does not describe the layer whose vocabulary is in {min(unclaimed)!r:.200}, "
        "as with a subclass. Port that one in Keras with from_config, and pass "
        f"names={list(layers)!r:.1000} for the others"
    )


def _check_classes(model: Any, layers: dict[str, Found]) -> str | None:
    if (kind := find_subclass(model, is_empty=not layers)) is None:
        return None
    return (
        f"The class {kind!r:.200} is not Keras's own, so the file does not say what its layers do. "
        f"Port those with from_config, and pass names={list(layers)!r:.1000} for the others"
    )


class _Loader:
    """Makes layers, and keeps count of their ids."""

    def __init__(self, archive: Archive) -> None:
        self._archive, self._ids = archive, 0

    def _allow_ids(self, count: int) -> None:
        self._ids += max(count, 0)
        self._archive.require_within("its ids", self._ids, MOST_IDS)

    def load(self, found: Found, overrides: Mapping[str, Any]) -> Layer:
        cls, config = _CLASSES[found.kind], read_config({**found.config, **overrides})
        if not issubclass(cls, IndexLookup):
            layer = cls.from_config(config)
            if isinstance(layer, HashedCrossing):
                layer._takes_ids = found.takes_ids
            return layer
        self._allow_ids(config.get("num_oov_indices", 1))
        vocabulary = config.get("vocabulary")
        if vocabulary is not None and "vocabulary" not in overrides:
            if isinstance(vocabulary, str | bytes):
                raise InvalidArgumentError(
                    f"its vocabulary is the file {vocabulary!r:.200}, which the model does not "
                    "hold; give that path as 'vocabulary'"
                )
            if issubclass(cls, StringIndex) and any(map(_ends_in_nul, vocabulary)):
                raise InvalidArgumentError(
                    "a token ends in a NUL, which Keras drops from a list but keeps in a tensor; "
                    "give the tokens as 'vocabulary', without those NULs if Keras got a list"
                )
            if issubclass(cls, StringIndex) and config.get("encoding", "utf-8") != "utf-8":
                # This list was the layer's argument, so its strings went in as UTF-8.
                config["vocabulary"] = [x.encode() if type(x) is str else x for x in vocabulary]
        is_placed = found.is_placed and found.folder in self._archive.folders
        if vocabulary is None and not is_placed:
            raise InvalidArgumentError(
                "the file does not show which vocabulary is its own; give Keras's "
                "get_vocabulary() as 'vocabulary'"
            )
        lacks_weights = config.get("output_mode") == "tf_idf" and config.get("idf_weights") is None
        if lacks_weights and is_placed:
            config["idf_weights"] = self._archive.idf_weights(found.folder, MOST_IDS)
        return (
            self._with_file(cls, config, found) if vocabulary is None else cls.from_config(config)
        )

    def _with_file(self, cls: type[IndexLookup], config: dict[str, Any], found: Found) -> Layer:
        stated, weights = config.pop("vocabulary_size", None), config.pop("idf_weights", None)
        layer = cls.from_config(config)
        content = self._archive.vocabulary(found.folder)
        self._allow_ids(content.count(b"\n"))
        lines = _lines_of(content, layer, stated)
        tokens: list[Any] = lines[layer._first_id :]
        if not isinstance(layer, StringIndex):
            tokens = list(map(int, tokens))
        elif not layer._is_utf8:  # Keras decoded the tokens to write them
            tokens = [token.encode(layer.encoding) for token in tokens]
        if tokens:
            layer._adopt(constant(tokens, layer._token_dtype), weights, len(lines))
        return layer


def _ends_in_nul(token: Any) -> bool:
    return isinstance(token, str | bytes) and token[-1:] in ("\0", b"\0")


def _lines_of(content: bytes, layer: IndexLookup, stated: Any) -> list[str]:
    """Split a saved `get_vocabulary()` into tokens. Keras joins them with unescaped line ends."""
    try:
        text = content.decode()
    except UnicodeDecodeError:
        raise InvalidArgumentError(
            "its vocabulary was not saved as UTF-8; give Keras's get_vocabulary() as 'vocabulary'"
        ) from None
    if text.count("\r\n") == text.count("\n"):  # saved on Windows
        text = text.replace("\r\n", "\n")
    lines = text.split("\n") if text or stated else []
    if layer.mask_token == "" and len(lines) - 1 == stated and "" in lines[layer._first_id : -1]:
        # Only the mask is blank, so two blank lines are the token "\n", as from split="character".
        at = lines.index("", layer._first_id)
        if not lines[at + 1]:
            lines[at : at + 2] = ["\n"]
    if stated is not None and len(lines) != stated:
        raise InvalidArgumentError(
            f"its vocabulary has {len(lines)} lines for {stated!r:.40} tokens, as when a token has "
            "a line break; give Keras's get_vocabulary() as 'vocabulary'"
        )
    return lines
