"""Ports a whole wide-and-deep model from Keras to NumPy, and compares their predictions.

The data are made up. `keras_ids` runs it.
"""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np

import mapkit as mk
from conformance.keras_layers import quietly

_TOLERANCE = 1e-5


def make_flights(count: int, seed: int) -> dict[str, Any]:
    """The values are drawn by Zipf's law, so each sample has some that another lacks."""
    rng = np.random.default_rng(seed)

    def names(prefix: str, width: int = 1) -> Any:
        return np.char.add(prefix, rng.zipf(1.5, (count, width)).astype(str)).astype(object)

    services = np.where(rng.random((count, 4)) < 0.6, names("service", 4), "")
    return {
        "carrier": names("C"),
        "origin": names("Ö"),
        "destination": names("D"),
        "tail": names("N"),
        "flight": rng.zipf(1.3, (count, 1)),
        "hour": rng.integers(0, 24, (count, 1)),
        "services": services,
        "remark": np.array(
            [[", ".join(row[: n % 7])] for n, row in enumerate(names("Word", 6))], object
        ),
        "distance": rng.normal(size=(count, 1)).astype(np.float32),
    }


def train_in_keras(keras: Any, flights: dict[str, Any]) -> Any:
    layers = keras.layers
    given = {
        name: keras.Input(x.shape[1:], dtype="string" if x.dtype == object else x.dtype.name)
        for name, x in flights.items()
    }

    def adapted(cls: Any, column: str, **arguments: Any) -> Any:
        (layer := cls(**{"name": column} | arguments)).adapt(flights[column])
        return layer(given[column])

    route = layers.HashedCrossing(64, name="route")((given["origin"], given["destination"]))
    shift = layers.HashedCrossing(32, "one_hot", name="shift")((given["carrier"], given["hour"]))
    wide = [
        adapted(layers.StringLookup, "carrier", output_mode="one_hot", num_oov_indices=2),
        adapted(layers.StringLookup, "services", output_mode="multi_hot", mask_token=""),
        adapted(layers.TextVectorization, "remark", output_mode="tf_idf", ngrams=2, max_tokens=60),
        layers.CategoryEncoding(24, "one_hot", name="hour")(given["hour"]),
        layers.Hashing(16, output_mode="count", name="destination")(given["destination"]),
        shift,
    ]
    ids = {
        "origin": adapted(layers.StringLookup, "origin", max_tokens=64, mask_token=""),
        "flight": adapted(layers.IntegerLookup, "flight", max_tokens=64, num_oov_indices=3),
        "tail": layers.Hashing(64, salt=7, name="tail")(given["tail"]),
        "route": route,
        "words": adapted(
            layers.TextVectorization,
            "remark",
            max_tokens=64,
            output_sequence_length=5,
            name="words",
        ),
    }
    pooled = [
        keras.ops.mean(layers.Embedding(64, 4, name=f"{name}_rows")(each), axis=1)
        for name, each in ids.items()
    ]
    hidden = layers.Dense(16, "relu", name="hidden")(
        layers.concatenate([*pooled, given["distance"]])
    )
    flat = [layers.Flatten()(keras.ops.cast(each, "float32")) for each in wide]
    joined = layers.concatenate([*flat, hidden])
    model = keras.Model(given, layers.Dense(1, "sigmoid", name="output")(joined))
    model.compile(keras.optimizers.Adam(0.05), "binary_crossentropy", run_eagerly=True)
    is_late = (flights["hour"] > 15) ^ (flights["origin"] == "Ö1")
    for _ in range(5):
        model.train_on_batch(flights, is_late.astype(np.float32))
    return model


def predict(layers: dict[str, Any], weights: Any, flights: dict[str, Any]) -> Any:
    """The same model, with only mapkit and NumPy."""
    columns = ("carrier", "services", "remark", "hour", "destination")
    wide = [layers[name](flights[name]) for name in columns]
    wide.append(layers["shift"]((flights["carrier"], flights["hour"])))
    ids = {name: layers[name](flights[name]) for name in ("origin", "flight", "tail")}
    ids["route"] = layers["route"]((flights["origin"], flights["destination"]))
    ids["words"] = layers["words"](flights["remark"])
    pooled = [weights[f"{name}_rows/embeddings"][each].mean(axis=1) for name, each in ids.items()]
    deep = np.hstack([*pooled, flights["distance"]])
    hidden = np.maximum(deep @ weights["hidden/kernel"] + weights["hidden/bias"], 0)
    logits = np.hstack([*wide, hidden]) @ weights["output/kernel"] + weights["output/bias"]
    return 1 / (1 + np.exp(-logits))


def check(keras: Any) -> int:
    """1 if the port's predictions on new flights are not those of Keras, and otherwise 0."""
    keras.utils.set_random_seed(0)
    flights = make_flights(1000, seed=1)
    with tempfile.TemporaryDirectory(prefix="mapkit-") as folder, quietly():
        model = train_in_keras(keras, make_flights(300, seed=0))
        model.save(path := Path(folder) / "model.keras")
        layers = mk.preprocessing.load_keras(path)
        expected = model(flights).numpy()
    weights = {each.path: each.numpy() for each in model.weights}
    most = np.abs(predict(layers, weights, flights) - expected).max()
    print(f"A wide-and-deep model of {len(layers)} layers: predictions differ by up to {most:.1e}")
    return int(not most <= _TOLERANCE or expected.std() < 0.05)  # constant ones would prove nothing
