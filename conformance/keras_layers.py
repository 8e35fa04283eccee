"""Compares output modes, texts, crosses and saved models with Keras. `keras_ids` runs it."""

import contextlib
import io
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

import numpy as np

import mapkit as mk

_WORDS = [b"a", b"b", b"B", b"a b", "é".encode(), b"x" * 9, b"x" * 10, b"", b"[UNK]"]
_PIECES = [b"a", b"b", b"Ab", b"ZZ", b" ", b" ", b" ", b"\t", b"\r\n", b"\x0b\x0c", b"\x1c", b"7"]
_PIECES += [b"!", b"[UNK]", b"_`{~", b"@/:'\\", b"\x7f", *(each.encode() for each in "Éé\xa0“😀")]
_NOT_UTF8 = [b"\xff", b"\xe2\x82", b"\xed\xa0\x80", b"\xc0\x80", b"\xf4\x90", b"\x80"]
_VECTOR_MODES = ["one_hot", "multi_hot", "count"]
_MOST_DISAGREEMENTS = 10
_REFUSED = "refused"


class Uneven(NamedTuple):
    """Rows that each library gets in its own ragged or sparse type."""

    rows: list[list[Any]]
    dtype: Any
    is_sparse: bool = False

    def given_to(self, tf: Any) -> Any:
        """`tf` is None for mapkit."""
        values = np.array([item for row in self.rows for item in row], self.dtype)
        if tf is not None:
            values = tf.constant(values, tf.string if self.dtype is object else self.dtype)
        if not self.is_sparse:
            splits = np.cumsum([0, *map(len, self.rows)])
            return (tf.RaggedTensor.from_row_splits if tf else mk.Ragged)(values, splits)
        places = [(n, 2 * k) for n, row in enumerate(self.rows) for k in range(len(row))]
        indices = np.array(places, np.int64).reshape(-1, 2)
        return (tf or mk).SparseTensor(indices, values, [len(self.rows), 200])


class Trial(NamedTuple):
    layer: str
    arguments: dict[str, Any]
    batches: list[Any]  # to adapt to: one is given whole, and several as an iterator
    calls: list[tuple[Any, ...]]


def _array(rng: Random, items: Sequence[Any], dtype: Any, shapes: Any = None) -> Any:
    shape = rng.choice(shapes or [(), (1,), (6,), (4, 1), (3, 5), (1, 60), (2, 3, 2), (2, 1, 1)])
    return np.array(rng.choices(items, k=int(np.prod(shape))), dtype).reshape(shape)


def _uneven(rng: Random, items: Sequence[Any], dtype: Any, is_sparse: bool = False) -> Uneven:
    lengths = [2, *rng.choices([0, 1, 3, 70], k=3)]
    return Uneven([rng.choices(items, k=length) for length in lengths], dtype, is_sparse)


def _inputs(
    rng: Random, items: Sequence[Any], dtype: Any, mode: str, sparse_share: float = 0.4
) -> list[tuple[Any, ...]]:
    # Keras's Hashing fails on a scalar in this mode.
    shapes = [(1,), (6,), (4, 1), (3, 5), (2, 3, 2), (2, 1, 1)] if mode == "one_hot" else None
    inputs = [_array(rng, items, dtype, shapes) for _ in range(2)]
    return [(each,) for each in (*inputs, _uneven(rng, items, dtype, rng.random() < sparse_share))]


def _size_limits(rng: Random, mode: str) -> dict[str, Any]:
    limit = rng.choice([None, None, 6, 12])
    return {
        "output_mode": mode,
        "max_tokens": limit,
        "pad_to_max_tokens": limit is not None and rng.random() < 0.5,
        "sparse": mode != "int" and rng.random() < 0.4,
    }


def _listed(rng: Random, tokens: list[Any], specials: list[Any], mode: str) -> dict[str, Any]:
    vocabulary = rng.choice([[], specials]) + tokens
    weights = [rng.uniform(0, 3) for _ in vocabulary] if mode == "tf_idf" else None
    return {"vocabulary": vocabulary, "idf_weights": weights}


def _lookup(rng: Random) -> Trial:
    is_text, mode = rng.random() < 0.5, rng.choice([*_VECTOR_MODES, "tf_idf"])
    items: Sequence[Any] = _WORDS if is_text else range(-1, 8)
    dtype, mask, oov = (object, "", "[UNK]") if is_text else (np.int64, 0, -1)
    arguments = _size_limits(rng, mode) | {"mask_token": rng.choice([None, mask])}
    slots = arguments["num_oov_indices"] = rng.choice([0, 1, 1, 3])
    batches = []
    if rng.random() < 0.5:
        tokens: list[Any] = ["b", "é", "a b"] if is_text else [5, 2, 7]
        arguments |= _listed(rng, tokens, [oov] * slots, mode)
    else:
        batches = [_array(rng, items, dtype, [(9,), (3, 4)]) for _ in range(rng.randint(1, 2))]
        batches += [_uneven(rng, items, dtype)] * (rng.random() < 0.3)
    layer = "StringLookup" if is_text else "IntegerLookup"
    # Keras's IntegerLookup makes a sparse input dense, and so looks up its zeros too.
    return Trial(layer, arguments, batches, _inputs(rng, items, dtype, mode, 0.4 if is_text else 0))


def _text(rng: Random) -> Trial:
    mode = rng.choice(["int", "int", "int", *_VECTOR_MODES, "tf_idf"])
    split = rng.choice(["whitespace", "whitespace", "character", None])
    pieces = _PIECES + _NOT_UTF8 * (split == "character")
    texts = [b"".join(rng.choices(pieces, k=rng.randrange(12))) for _ in range(8)] + [b"a b a"]
    arguments = _size_limits(rng, mode) | {"split": split}
    cleaners = ["lower_and_strip_punctuation", "lower", "strip_punctuation", None]
    arguments["standardize"] = rng.choice(cleaners)
    arguments["ngrams"] = rng.choice([None, None, 1, 2, 3, (3, 1), (2,) if split else (2, 1)])
    if mode == "int":
        arguments["output_sequence_length"] = rng.choice([None, None, 1, 5])
        arguments["ragged"] = rng.random() < 0.3
    batches = []
    if rng.random() < 0.3:
        specials = [""] * (mode == "int") + ["[UNK]"]
        arguments |= _listed(rng, ["a", "b", "a b", "ab"], specials, mode)
    else:
        shapes = [(9,), (9, 1)] if split else [(3, 4)]
        batches = [_array(rng, texts, object, shapes) for _ in range(rng.randint(1, 2))]
        batches[0].flat[0] = b"a b a"  # Keras fails if it finds no token
    # Keras cannot pad a single text that has no token.
    takes_scalars = split and not arguments.get("output_sequence_length")
    shapes = [(1,), (6,), (4, 1), (2, 3), *([()] if takes_scalars else [])]
    calls = [(_array(rng, texts, object, shapes),) for _ in range(2)]
    return Trial("TextVectorization", arguments, batches, [*calls, (_uneven(rng, texts, object),)])


def _category(rng: Random) -> Trial:
    mode, sparse = rng.choice(_VECTOR_MODES), rng.random() < 0.4
    arguments = {"num_tokens": rng.choice([1, 5, 9]), "output_mode": mode, "sparse": sparse}
    arguments["dtype"] = rng.choice([None, None, "float64", "int32"])
    calls = _inputs(rng, range(7), np.int64, mode)
    calls.append((_array(rng, [-1, 2], np.int32, [(2, 4)]),))
    if mode == "count":
        weights = _array(rng, [1, 2, -3] if arguments["dtype"] else [0.5, -2], None, [(3, 5)])
        calls.append((_array(rng, range(7), np.int64, [(3, 5)]), weights))
    return Trial("CategoryEncoding", arguments, [], calls)


def _hashing(rng: Random) -> Trial:
    mode = rng.choice(_VECTOR_MODES)
    arguments = {"num_bins": rng.choice([1, 4, 30]), "output_mode": mode}
    arguments |= {"mask_value": rng.choice([None, ""]), "sparse": rng.random() < 0.4}
    arguments["dtype"] = rng.choice([None, None, "float64", "int64"])
    return Trial("Hashing", arguments, [], _inputs(rng, _WORDS, object, mode)[:2])


def _crossing(rng: Random) -> Trial:
    mode = rng.choice(["int", "one_hot"])
    bins = rng.choice([1, 7, 1000] + [2**40] * (mode == "int"))
    kinds: list[tuple[Sequence[Any], Any]] = [
        (_WORDS, object),
        ([-1, 0, 5, 2**63 - 1], np.int64),
        (range(-3, 9), np.int32),
    ]
    shape = rng.choice([(), (1,), (9,), (9, 1), (3, 2)])
    features = tuple(
        _array(rng, *each, [shape]) for each in rng.choices(kinds, k=rng.randint(1, 4))
    )
    arguments = {"num_bins": bins, "output_mode": mode, "sparse": rng.random() < 0.4}
    return Trial("HashedCrossing", arguments, [], [(features,)])


def make_trial(seed: int) -> Trial:
    rng = Random(seed)
    return rng.choice([*[_lookup] * 3, *[_text] * 4, _category, _hashing, _crossing])(rng)


def _call(layer: Any, call: tuple[Any, ...], tf: Any) -> Any:
    options = {"count_weights": call[1]} if len(call) > 1 else {}
    try:
        result = layer(_given(call[0], tf), **options)
    except Exception:
        return _REFUSED
    return _plain(result)


def _given(value: Any, tf: Any) -> Any:
    return value.given_to(tf) if isinstance(value, Uneven) else value


def _plain(result: Any) -> Any:
    """The kind of a result, its rows' splits if it has them, and its dense values."""
    if hasattr(result, "row_splits"):
        return "ragged", np.asarray(result.row_splits).tolist(), np.asarray(result.values)
    if not hasattr(result, "dense_shape"):
        return "dense", None, np.asarray(result)
    values = np.asarray(result.values)
    dense = np.zeros(np.asarray(result.dense_shape), values.dtype)
    np.add.at(dense, tuple(np.asarray(result.indices).T), values)
    return "sparse", None, dense


def _agree(ours: Any, theirs: Any) -> bool:
    if not (isinstance(ours, tuple) and isinstance(theirs, tuple)):
        return type(ours) is type(theirs) and bool(ours == theirs)
    a, b = ours[2], theirs[2]
    if (*ours[:2], a.dtype, a.shape) != (*theirs[:2], b.dtype, b.shape):
        return False
    # The mean of the idf weights is summed in another order.
    return np.allclose(a, b, 1e-6, 0) if a.dtype.kind == "f" else np.array_equal(a, b)


def _config_of(layer: Any) -> dict[str, Any]:
    """What the docs say to give `from_config`."""
    config: dict[str, Any] = layer.get_config()
    if hasattr(layer, "get_vocabulary") and config["vocabulary"] is None:
        config["vocabulary"] = layer.get_vocabulary()
        if config["output_mode"] == "tf_idf":
            config["idf_weights"] = getattr(layer, "_lookup_layer", layer).idf_weights.numpy()
    return config


def _outcomes(trial: Trial, ours: Any, keras: Any, tf: Any) -> Iterator[tuple[str, Any, Any]]:
    """Yield what was tried, mapkit's result and Keras's."""
    # Keras fails on most sparse tf_idf results, so its dense ones stand for them.
    is_densified = trial.arguments["output_mode"] == "tf_idf" and trial.arguments["sparse"]
    layer = getattr(ours, trial.layer)(**trial.arguments)
    theirs = getattr(keras.layers, trial.layer)(
        **trial.arguments | ({"sparse": False} if is_densified else {})
    )
    for each, library in ((layer, None), (theirs, tf)) if trial.batches else ():
        batches = [_given(batch, library) for batch in trial.batches]
        each.adapt(batches[0] if len(batches) == 1 else iter(batches))
    if hasattr(layer, "get_vocabulary"):
        yield "get_vocabulary", layer.get_vocabulary(), theirs.get_vocabulary()
    config = _config_of(theirs) | {"sparse": trial.arguments["sparse"]}
    ports = {"": layer, "from_config, ": type(layer).from_config(config)}
    for number, call in enumerate(trial.calls):
        expected = _call(theirs, call, tf)
        if is_densified and expected is not _REFUSED:
            expected = ("sparse", *expected[1:])
        for how, port in ports.items():
            yield f"{how}calls[{number}]", _call(port, call, None), expected
    back = type(theirs).from_config(layer.get_config() | {"sparse": theirs.get_config()["sparse"]})
    yield "Keras's from_config", _call(back, trial.calls[0], tf), _call(theirs, trial.calls[0], tf)


@contextlib.contextmanager
def quietly() -> Iterator[None]:
    """Keras draws a progress bar as it adapts."""
    with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
        yield


def compare(keras: Any, tf: Any, seeds: range) -> int:
    """Print each trial in which mapkit and Keras disagree, and count them."""
    disagreements = results = refusals = 0
    for seed in seeds:
        with quietly():
            outcomes = list(_outcomes(trial := make_trial(seed), mk.preprocessing, keras, tf))
        results += len(outcomes)
        refusals += sum(expected is _REFUSED for *_, expected in outcomes)
        if fault := next((each for each in outcomes if not _agree(*each[1:])), None):
            print(f"--seed {seed} --trials 1: {fault[0]} differs in {trial}")
            print(f"  Keras:  {fault[2]}\n  mapkit: {fault[1]}\n", flush=True)
            if (disagreements := disagreements + 1) == _MOST_DISAGREEMENTS:
                break
    print(f"{results} encoded results, of which {refusals} are refusals; {disagreements} disagree")
    return disagreements


def _awkward_lookups(keras: Any, tf: Any, folder: Path) -> dict[str, Any]:
    """Layers whose configs or saved vocabularies are easy to misread."""
    (path := folder / "words.txt").write_text("[UNK]\nb\na\nc\n")
    arguments: dict[str, dict[str, Any]] = {
        "bytes": {"vocabulary": [b"[UNK]", b"b", b"a"]},
        "constant": {"vocabulary": tf.constant(["[UNK]", "b", "a"])},
        "long_file": {"vocabulary": str(path), "max_tokens": 3},
        "padded_file": {"vocabulary": str(path), "max_tokens": 4, "pad_to_max_tokens": True},
        "latin": {"encoding": "latin-1"},
        "latin_list": {"encoding": "latin-1", "vocabulary": ["é", "a"]},
        "blank": {"num_oov_indices": 0},
        "weights": {"output_mode": "tf_idf", "max_tokens": 20, "pad_to_max_tokens": True},
    }
    arguments["padded_file"]["output_mode"] = "count"
    layers = {
        name: keras.layers.StringLookup(name=name, **each) for name, each in arguments.items()
    }
    layers["latin"].adapt([b"\xe9", "é".encode(), b"a", b"a"])
    layers["blank"].adapt(["a", "b", "c", "é", "[UNK] ", "\x0b", "\r", ""])
    layers["weights"].adapt([["a", "b"], ["a", "é"]])
    return layers


def _nested_model(keras: Any, tf: Any, folder: Path) -> tuple[Any, dict[str, Any]]:
    """A model, and its layers under the names that `load_keras` must give them."""

    def adapted(name: str, *words: str, cls: Any = keras.layers.StringLookup, **more: Any) -> Any:
        (layer := cls(name=name, **more)).adapt(list(words))
        return layer

    def chain(name: str, layer: Any) -> Any:
        return keras.Sequential([keras.Input((1,), dtype="string"), layer], name=name)

    text = keras.layers.TextVectorization
    layers = _awkward_lookups(keras, tf, folder)
    # The vocabularies have one size, so only their folders tell them apart.
    layers |= {f"n{n}": adapted(f"n{n}", *"abcé"[n % 4] * 2, *"abcé") for n in range(12)}
    layers["letters"] = adapted("letters", "a\nb é", cls=text, split="character")
    layers["bags"] = adapted("bags", "a b", "a", cls=text, output_mode="tf_idf", ngrams=(1, 2))
    inner = {"left/same": adapted("same", "a"), "right/deep/same": adapted("same", "b")}
    inner["piped"] = adapted("piped", "c")
    models = [chain("left", inner["left/same"]), chain("sharing", layers["n3"])]
    models.append(chain("right", chain("deep", inner["right/deep/same"])))
    models.append(keras.layers.Pipeline([inner["piped"]]))
    given = keras.Input((1,), dtype="string")
    return keras.Model(given, [each(given) for each in (*models, *layers.values())]), layers | inner


def check_saved_models(keras: Any, tf: Any) -> int:
    """Print each layer that its config or a `.keras` file ports wrongly, and count them."""
    with tempfile.TemporaryDirectory(prefix="mapkit-") as name, quietly():
        model, layers = _nested_model(keras, tf, folder := Path(name))
        model.save(folder / "model.keras")
        loaded = mk.preprocessing.load_keras(folder / "model.keras")
        kinds = {"y": "string_categorical", "x": "string_categorical", "z": "string_hashed"}
        space = keras.utils.FeatureSpace(kinds, crosses=[("x", "y")])
        space.adapt(tf.data.Dataset.from_tensors({"x": ["a"], "y": ["b"], "z": ["c"]}))
        space.save(folder / "space.keras")
        loaded |= mk.preprocessing.load_keras(folder / "space.keras")
    layers |= dict(space.preprocessors) | dict(space.crossers)
    faults = [f"the names are {list(loaded)}"] if set(loaded) != set(layers) else []
    for name in sorted(loaded.keys() & layers.keys()):
        words = [b"a", b"b", b"c", "é".encode(), b"\r", b""]
        words += [] if name == "blank" else [b"\xe9", b"[UNK]", b"a\nb"]
        column = np.array(words, object)[:, None]
        ids = np.arange(len(words))[:, None]
        inputs = (ids, ids[::-1]) if name == "x_X_y" else column
        ported = type(loaded[name]).from_config(_config_of(layers[name]))
        for how, layer in ("load_keras", loaded[name]), ("from_config", ported):
            if not _agree(_plain(layer(inputs)), _plain(layers[name](inputs))):
                faults.append(f"{name} differs after {how}")
    for fault in faults:
        print(f"Saved models: {fault}")
    print(f"{len(layers)} layers of saved models; {len(faults)} faults")
    return len(faults)
