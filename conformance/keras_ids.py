"""Compares mapkit.preprocessing with Keras's layers, on random arguments and data.

It also ports saved models, and checks that mapkit reads what tf.data gives and that Ftrl steps as
that of Keras does.
Exits with 1 on a disagreement, and 2 on a wrong call.
"""

import argparse
import contextlib
import importlib
import io
import itertools
import os
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

import numpy as np

from conformance import keras_layers, wide_and_deep
from mapkit import Embedding, SparseGradient, lookup, preprocessing, ragged
from mapkit.optimizers import Ftrl

_WORDS = ["a", "b", "B", "ab", "a b", " a", "é", "z", "\uffff", "😀", "10", "9", "x" * 70]
_SPECIAL_WORDS = ["", "[UNK]", "<pad>"]
_INTEGERS = [*range(-4, 9), 10, 100, -100, 2**31, 2**53 + 1, 2**63 - 1, -(2**63)]
_FLOATS = [0.0, -0.5, 0.1, 1.0, 1.9, -1.9, 7.0, 1000.5, 2.0**24 + 1]
_ODD_FLOATS = [np.nan, np.inf, -np.inf, 1e30]  # what these become in TensorFlow is x86-64's choice
_MOST_DISAGREEMENTS = 10
_REFUSED = "refused"


class Trial(NamedTuple):
    layer: str
    arguments: dict[str, Any]
    batches: list[Any]  # to adapt to
    is_streamed: bool  # whether `adapt` gets an iterator of the batches, or only the first
    inputs: list[Any]


def make_trial(seed: int, folder: Path) -> Trial:
    rng = Random(seed)
    layer = rng.choice(["StringLookup", "IntegerLookup"] * 2 + ["Hashing"])
    return _hashing(rng) if layer == "Hashing" else _lookup(rng, layer, folder / f"{seed}.txt")


def _salt(rng: Random) -> Any:
    return rng.choice([None, None, 0, 7, [1, 2], (-5, 2**63 - 1)])


def _array(rng: Random, items: Sequence[Any], dtype: Any) -> Any:
    shape = rng.choice([(), (1,), (12,), (30,), (4, 5), (2, 3, 2)])
    return np.array(rng.choices(items, k=int(np.prod(shape))), dtype).reshape(shape)


def _hashing(rng: Random) -> Trial:
    floats = _FLOATS + _ODD_FLOATS * (os.uname().machine == "x86_64")
    kinds: list[tuple[Sequence[Any], Any, Any]] = [
        (_WORDS + _SPECIAL_WORDS, object, rng.choice(["", "é"])),
        (_INTEGERS, np.int64, rng.choice([0, -1])),
        (range(-128, 128), rng.choice([np.int8, np.int32]), -1),
        ([0, 1, 2**63, 2**64 - 1], np.uint64, 1),
        (floats, rng.choice([np.float32, np.float64]), rng.choice([0, 0.1, -1.9])),
        ([False, True], bool, None),
    ]
    items, dtype, mask = rng.choice(kinds)
    arguments = {
        "num_bins": rng.choice([1, 2, 3, 1000, 2**31]),
        "mask_value": rng.choice([None, mask]),
        "salt": _salt(rng),
        "dtype": rng.choice([None, None, "int32"]),
    }
    inputs = [_array(rng, items, dtype) for _ in range(2)]
    return Trial("Hashing", arguments, [], False, inputs + [inputs[0].tolist()] * (mask != 1))


def _lookup(rng: Random, layer: str, path: Path) -> Trial:
    is_text = layer == "StringLookup"
    tokens: list[Any] = [*_WORDS, *_SPECIAL_WORDS] if is_text else list(_INTEGERS)
    specials: list[Any] = list(_SPECIAL_WORDS) if is_text else [0, -1, -4]
    dtype = object if is_text else np.int64
    mask, slots = rng.choice([None, None, specials[0], specials[2]]), rng.choice([0, 1, 1, 2, 5])
    oov = rng.choice([specials[1], specials[1], specials[2]])
    leading = [mask] * (mask is not None) + [oov] * slots
    arguments = {"mask_token": mask, "oov_token": oov, "num_oov_indices": slots}
    arguments["invert"] = rng.random() < 0.25
    if rng.random() < 0.4:
        arguments["max_tokens"] = max(2, len(leading) + rng.randrange(9))
    if is_text or rng.random() < 0.5:
        arguments |= {"salt": _salt(rng)} | ({} if is_text else {"oov_method": "farmhash"})
    arguments["dtype"] = rng.choice([None, None, None, "int32"])
    source, batches = rng.choice(["list", "array", "file", "adapt", "adapt", "stream"]), []
    if source in ("adapt", "stream"):
        batches = [_array(rng, tokens, dtype) for _ in range(rng.randint(1, 3))]
    else:
        usable = tokens if rng.random() < 0.2 else [t for t in tokens if t not in specials]
        known = rng.sample(usable, rng.randint(1, 8))
        known = rng.choice([[], leading]) + known + known[:1] * (rng.random() < 0.05)
        arguments["vocabulary"] = np.array(known, dtype) if source == "array" else known
        # Keras refuses any blank line, and mapkit a file that could be read in two ways.
        is_doubtful = " a" in known or not {mask, oov}.isdisjoint(known[:2])
        is_doubtful |= str(known[0]) == str(len(known) - 1)
        if source == "file" and "" not in known and not is_doubtful:
            path.write_bytes(rng.choice(["\n", "\r\n"]).join(map(str, known)).encode())
            arguments["vocabulary"] = str(path)
        tokens = known if slots == 0 and rng.random() < 0.8 else tokens
    if arguments["invert"]:
        tokens, dtype = list(range(-2, 20)), np.int64
    inputs = [_array(rng, tokens, dtype), _array(rng, tokens, dtype).tolist()]
    if not is_text and rng.random() < 0.3:
        inputs.append(_array(rng, [0, 5, 2**63 + 1, 2**64 - 2], np.uint64))
    return Trial(layer, arguments, batches, source == "stream", inputs)


def _observe(layers: Any, others: Any, trial: Trial) -> Iterator[tuple[str, Any]]:
    """Run the trial on one library's layer, and then port that to the other library.

    Errors are compared only as refusals.
    """
    layer = _attempt(lambda: getattr(layers, trial.layer)(**trial.arguments))
    yield "the constructor", layer is _REFUSED and _REFUSED
    if layer is _REFUSED:
        return
    if trial.batches:
        data = iter(trial.batches) if trial.is_streamed else trial.batches[0]
        outcome = _attempt(layer.adapt, data)
        if not layer.get_vocabulary(False):  # Keras fails here, as TensorFlow has no empty table
            yield "adapt", "no tokens"
            return
        yield "adapt", outcome
    if trial.layer != "Hashing":
        yield "vocabulary_size", layer.vocabulary_size()
        yield "get_vocabulary", layer.get_vocabulary()
        yield "get_vocabulary(False)", layer.get_vocabulary(False)
    for number, inputs in enumerate(trial.inputs):
        yield f"inputs[{number}]", _plain(_attempt(layer, inputs))
    config = layer.get_config()
    if trial.layer != "Hashing":
        config["vocabulary"] = layer.get_vocabulary()
    ported = _attempt(getattr(others, trial.layer).from_config, config)
    yield "from_config", ported if ported is _REFUSED else _plain(_attempt(ported, trial.inputs[0]))


def _attempt(function: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return function(*arguments)
    except Exception:
        return _REFUSED


def _plain(result: Any) -> object:
    if result is _REFUSED:
        return result
    array = np.asarray(result.numpy() if hasattr(result, "numpy") else result)
    items = [x.decode() if isinstance(x, bytes) else x for x in array.ravel().tolist()]
    return "string" if array.dtype.kind in "OS" else array.dtype.name, array.shape, items


def compare(theirs: Any, seeds: range) -> int:
    """Print each disagreement with the layers in the namespace `theirs`, and count them."""
    disagreements = results = refusals = 0
    with tempfile.TemporaryDirectory(prefix="mapkit-") as folder:
        for seed in seeds:
            trial = make_trial(seed, Path(folder))
            # Keras draws a progress bar as it adapts.
            with (
                contextlib.redirect_stdout(io.StringIO()),
                warnings.catch_warnings(action="ignore"),
            ):
                ours = dict(_observe(preprocessing, theirs, trial))
                expected = dict(_observe(theirs, preprocessing, trial))
            results += len(expected)
            refusals += sum(each is _REFUSED for each in expected.values())
            if what := next((key for key in expected if ours.get(key) != expected[key]), None):
                print(f"--seed {seed} --trials 1: {what} differs in {trial}")
                print(f"  Keras:  {expected[what]}\n  mapkit: {ours.get(what)}\n", flush=True)
                if (disagreements := disagreements + 1) == _MOST_DISAGREEMENTS:
                    break
    print(f"{results} results, of which {refusals} are refusals; {disagreements} disagreements")
    return disagreements


def check_datasets(tf: Any) -> int:
    """Print each of TensorFlow's tensors and datasets that mapkit misreads, and count them."""
    lines = tf.data.Dataset.from_tensor_slices(["a b", "", "b z", "b"])
    documents = lines.map(tf.strings.split)
    batches = documents.filter(lambda _: True).ragged_batch(2)  # of unknown length
    words: Any = lookup.StaticHashTable({"a": 1, "b": 2}, 0)
    pairs: Any = lookup.StaticHashTable({(1, 2): 5}, 0)
    rows = tf.ragged.constant([[[1, 2], [2, 1]], []], ragged_rank=1, row_splits_dtype=tf.int32)

    def adapted(data: Any) -> list[Any]:
        (layer := preprocessing.StringLookup()).adapt(data)
        return layer.get_vocabulary(False)

    def weighted(data: Any) -> list[float]:
        (layer := preprocessing.StringLookup(output_mode="tf_idf")).adapt(data)
        return [round(each, 3) for each in layer.get_config()["idf_weights"][1:]]

    def vectorized(data: Any) -> list[Any]:
        (layer := preprocessing.TextVectorization()).adapt(data)
        return layer.get_vocabulary(False)

    def counted(data: Any) -> Any:
        return lookup.Vocabulary.from_corpus(data).keys().tolist()

    checks: dict[str, tuple[Callable[[], Any], Any]] = {
        "ragged batches": (
            lambda: [words[batch].to_list() for batch in batches],
            [[[1, 2], []], [[2, 0], [2]]],
        ),
        "a batch of one row": (lambda: words[next(iter(batches))[:1]].to_list(), [[1, 2]]),
        "a batch of no rows": (lambda: words[next(iter(batches))[:0]].to_list(), []),
        "rows of vectors": (lambda: pairs[rows].to_list(), [[5, 0], []]),
        "columns": (lambda: pairs[tf.constant([1, 1]), tf.constant([2, 3])].tolist(), [5, 0]),
        "a list of scalars": (lambda: words[list(lines)].tolist(), [0, 0, 0, 2]),
        "a trailing NUL": (lambda: words.get(tf.constant("a\0")), None),
        "mk.ragged": (lambda: ragged(documents).row_splits.tolist(), [0, 2, 2, 4, 5]),
        "from_corpus": (lambda: counted(batches), [b"b", b"a", b"z"]),
        "adapt": (lambda: adapted(batches), ["b", "z", "a"]),
        "adapt to labelled batches": (
            lambda: adapted(batches.map(lambda x: (x, 0))),
            ["b", "z", "a"],
        ),
        "adapt for tf_idf": (lambda: weighted(batches), [0.693, 1.099, 1.099]),
        "adapt to texts": (lambda: vectorized(lines), ["b", "z", "a"]),
        "adapt to batches of texts": (lambda: vectorized(lines.batch(3)), ["b", "z", "a"]),
        "adapt to a list": (lambda: adapted(list(batches)), ["b", "z", "a"]),
    }
    faults = 0
    for what, (run, expected) in checks.items():
        if (found := _attempt(run)) != expected:
            print(f"tf.data, {what}: expected {expected}, got {found}")
            faults += 1
    print(f"{len(checks)} inputs from tf.data; {faults} misread")
    return faults


def check_ftrl(keras: Any) -> int:
    """Count the settings under which Ftrl's steps are not those of Keras's optimizer."""
    names = {name: f"{name}_regularization_strength" for name in ("l1", "l2", "l2_shrinkage")}
    names["lr_power"] = "learning_rate_power"
    every = {
        "l1": 0.5,
        "l2": 0.2,
        "initial_accumulator_value": 0.3,
        "l2_shrinkage": 0.1,
        "beta": 0.4,
    }
    keys, gradients = np.arange(5), np.random.default_rng(0).normal(size=(6, 5, 3))
    trials: list[dict[str, Any]] = [{}, every, every | {"lr_power": -0.3}, {"lr_power": 0}]
    faults = 0
    for settings, dtype in itertools.product(trials, ("float32", "float64")):
        theirs = keras.optimizers.Ftrl(0.5, **{names.get(k, k): v for k, v in settings.items()})
        ours = Embedding(3, dtype=dtype, optimizer=Ftrl(0.5, **settings), init_std=1, seed=0)
        rows, most = keras.Variable(ours(keys).numpy(), dtype="float32"), 0.0
        for gradient in gradients:
            theirs.apply([keras.ops.convert_to_tensor(gradient, "float32")], [rows])
            ours.apply_gradients(SparseGradient(keys, gradient))
            most = max(most, np.abs(ours[keys] - rows.numpy()).max())
        if not most <= 1e-5 or (ours[keys] == 0).any() != ("l1" in settings):
            print(f"Ftrl with {settings} in {dtype}: the rows differ by up to {most}")
            faults += 1
    print(f"{2 * len(trials)} runs of Ftrl; {faults} differ")
    return faults


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m conformance.keras_ids", description=__doc__)
    add = parser.add_argument
    add("--seed", type=int, default=0, metavar="N", help="of the first trial; then they count up")
    add("--trials", type=int, default=600, metavar="N", help="600 by default")
    options = parser.parse_args(arguments)
    if options.seed < 0 or options.trials < 1:
        parser.error("--seed must be at least 0, and --trials at least 1")
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ["KERAS_BACKEND"] = "tensorflow"
    try:
        keras = importlib.import_module("keras")
    except ImportError as error:
        parser.error(f"this needs mapkit's extra 'tensorflow': {error}")
    print(f"Keras {keras.__version__}")
    tf = importlib.import_module("tensorflow")
    faults = check_datasets(tf)
    faults += check_ftrl(keras)
    seeds = range(options.seed, options.seed + options.trials)
    faults += compare(keras.layers, seeds)
    faults += keras_layers.compare(keras, tf, seeds[: (len(seeds) + 1) // 2])  # these take longer
    faults += keras_layers.check_saved_models(keras, tf)
    faults += wide_and_deep.check(keras)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
