"""An embedding as a dict, whose order is that of use, with NumPy's arithmetic one row at a time."""

import itertools
import math
import statistics
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mapkit._base.dtypes import Array, DType
from mapkit._base.violations import Violation
from mapkit.harness.reference.fingerprint import fingerprint
from mapkit.harness.reference.table import Row, Table, array_of, by_value, rows_of
from mapkit.harness.tensors import dtype_of

GOLDEN, _WORD, _KNOTS = 0x9E3779B97F4A7C15, 2**64, 4097


def mix(word: int) -> int:
    word %= _WORD
    word = (word ^ word >> 30) * 0xBF58476D1CE4E5B9 % _WORD
    word = (word ^ word >> 27) * 0x94D049BB133111EB % _WORD
    return word ^ word >> 31


def _normal(bits: int) -> float:
    knot, share = divmod(bits, 2**20)
    quantile = statistics.NormalDist().inv_cdf
    low, high = (float(np.float32(quantile((k + 0.5) / _KNOTS))) for k in (knot, knot + 1))
    return low + share / 2**20 * (high - low)


@dataclass(eq=False)
class Embedding(Table):
    optimizer: bytes = b""
    init_std: float = 0
    seed: int = 0
    min_count: int = 1
    max_size: int = -1
    counters: int = 1
    counts: dict[int, int] = field(default_factory=dict)
    moments: dict[Row, Any] = field(default_factory=dict)
    steps: int = 0
    first_step: int = 0  # the step count when the moments were started
    stats: Counter[str] = field(default_factory=Counter)
    last_used: dict[Row, int] = field(default_factory=dict)
    is_tracked: bool = False

    def stream(self, key: Any) -> int:
        if isinstance(key, bytes):
            identity = fingerprint(key)
        else:
            identity = int.from_bytes(
                array_of([(key + 0,)], self.key_dtype, ()).tobytes(), "little"
            )
        return mix(mix(self.seed + GOLDEN) ^ identity)

    def new_row(self, key: Any) -> Row:
        words = (mix(self.stream(key) + n * GOLDEN) for n in itertools.count(1))
        halves = (half for word in words for half in (word % 2**32, word >> 32))
        numbers = [_normal(bits) for bits in itertools.islice(halves, *self.value_shape)]
        scaled = [(self.init_std * number or 0.0,) for number in numbers]
        return tuple(array_of(scaled, self.value_dtype, self.value_shape).tolist())

    def places(self, key: Any) -> list[int]:
        if self.counters == -1:  # each key has a counter of its own
            return [self.stream(key)]
        return [mix(self.stream(key) - n * GOLDEN) * self.counters >> 64 for n in range(3)]

    def estimate(self, key: Any) -> int:
        return min(self.counts.get(place, 0) for place in self.places(key))

    def require_room(self, keys: list[Row]) -> None:
        if 0 < self.max_size < len(set(map(by_value, keys))):
            raise Violation("fits_max_size", len(set(map(by_value, keys))), self.max_size)

    def note_lookups(self, keys: list[Row]) -> None:
        self.stats["lookups"] += len(keys)
        self.stats["misses"] += sum(by_value(key) not in self.entries for key in keys)

    def raise_count(self, key: Any, least: int) -> None:
        if self.min_count > 1:
            self.counts |= {at: max(self.counts.get(at, 0), least) for at in self.places(key)}

    def store(self, pairs: list[tuple[Row, Row]]) -> None:
        self.require_room([key for key, _ in pairs])
        for (key,), _ in pairs:
            self.raise_count(key, self.min_count)
        self.use(pairs)

    def use(self, pairs: list[tuple[Row, Row]]) -> None:
        for key, row in pairs:
            if by_value(key) not in self.entries:
                self.moments.pop(by_value(key), None)
                self.stats["admitted"] += 1
            elif self.max_size > 0 or self.is_tracked:
                del self.entries[by_value(key)]
            self.entries[by_value(key)], self.last_used[by_value(key)] = (key, row), self.steps
        while 0 < self.max_size < len(self.entries):
            del self.entries[next(iter(self.entries))]
            self.stats["evicted"] += 1

    def admit(self, keys: list[Row]) -> None:
        repeats = Counter(map(by_value, keys))
        self.require_room(
            [
                key
                for key in keys
                if by_value(key) in self.entries
                or self.estimate(*key) + repeats[by_value(key)] >= self.min_count
            ]
        )
        for (key,) in (key for key in keys if by_value(key) not in self.entries):
            self.raise_count(key, min(self.estimate(key) + 1, self.min_count))
        self.use(
            [
                self.entries.get(by_value(key), (key, self.new_row(*key)))
                for key in keys
                if by_value(key) in self.entries
                or self.min_count == 1
                or self.estimate(*key) >= self.min_count
            ]
        )


def anonymous_embedding(key_dtype: DType, value_dtype: DType, dim: int, *attrs: Any) -> Embedding:
    names = "optimizer", "init_std", "seed", "min_count", "max_size", "counters"
    return Embedding(
        "embedding", key_dtype, value_dtype, (dim,), **dict(zip(names, attrs, strict=True))
    )


def embedding_lookup(table: Embedding, keys: Array, value_dtype: DType, admit: bool) -> Array:
    if admit:
        table.admit(rows_of(keys, ()))
    table.note_lookups(rows_of(keys, ()))
    zeros = (0,) * table.value_shape[0]
    rows = [table.entries.get(by_value(key), (key, zeros))[1] for key in rows_of(keys, ())]
    found: Array = array_of(rows, value_dtype, keys.shape + table.value_shape)
    return found


def _bags(row_splits: Array, weights: Array, mode: bytes) -> list[tuple[range, Array, float]]:
    """Each bag's keys, all the keys' weights, and the bag's divisor."""
    weights = np.broadcast_to(weights, row_splits[-1:])
    bags = []
    for start, stop in itertools.pairwise(row_splits):
        own = weights[start:stop].tolist()
        divisors = {b"sum": 1, b"mean": sum(own), b"sqrtn": math.sqrt(sum(w * w for w in own))}
        bags.append((range(start, stop), weights, float(divisors[mode])))
    return bags


def embedding_bags(
    table: Embedding, keys: Array, row_splits: Array, weights: Array, mode: bytes, admit: bool
) -> Array:
    return embedding_read(table, keys, False, False, row_splits, weights, mode, admit)


def embedding_read(
    table: Embedding,
    keys: Array,
    is_padding: Any,
    is_unknown: Any,
    row_splits: Array,
    weights: Array,
    mode: bytes,
    admit: bool,
    default_row: Any = 0,
) -> Array:
    is_read = ~np.broadcast_to(np.logical_or(is_padding, is_unknown), keys.shape)
    rows = np.zeros((len(keys), *table.value_shape), weights.dtype)
    rows[is_read] = embedding_lookup(table, keys[is_read], table.value_dtype, admit)
    weights = np.where(is_padding, weights.dtype.type(0), weights)
    weights = np.broadcast_to(weights, keys.shape)
    for i, key in enumerate(rows_of(keys, ())):
        if weights[i] and not (is_read[i] and by_value(key) in table.entries):
            rows[i] = default_row
    totals = np.zeros((len(row_splits) - 1, *table.value_shape), rows.dtype)
    if mode == b"max":
        for total, (start, stop) in zip(totals, itertools.pairwise(row_splits), strict=True):
            if counted := [rows[i].tolist() for i in range(start, stop) if weights[i]]:
                total[:] = [max(column) for column in zip(*counted, strict=True)]
        return totals
    for total, (members, each, divisor) in zip(
        totals, _bags(row_splits, weights, mode), strict=True
    ):
        if divisor:
            total[:] = sum((each[i] * rows[i] for i in members), total) / divisor
    return totals


def embedding_read_or_default(table: Embedding, *arguments: Any) -> Array:
    keys, is_padding, is_unknown, row_splits, weights, default_row, mode = arguments
    return embedding_read(
        table, keys, is_padding, is_unknown, row_splits, weights, mode, False, default_row
    )


def embedding_grad(keys: Array, gradients: Array) -> tuple[Array, Array]:
    sums: dict[Row, tuple[Row, Array]] = {}
    dim = gradients.shape[-1]
    for key, gradient in zip(rows_of(keys, ()), gradients.reshape(keys.size, dim), strict=True):
        earlier = sums.get(by_value(key))
        sums[by_value(key)] = key, gradient if earlier is None else earlier[1] + gradient
    unique = array_of([key for key, _ in sums.values()], dtype_of(keys), (len(sums),))
    totals = [tuple(total) for _, total in sums.values()]
    return unique, array_of(totals, gradients.dtype, (len(sums), dim))


def embedding_bags_grad(
    keys: Array, gradients: Array, row_splits: Array, weights: Array, mode: bytes
) -> tuple[Array, Array]:
    spread = np.zeros((len(keys), gradients.shape[1]), gradients.dtype)
    for bag, (members, each, divisor) in enumerate(_bags(row_splits, weights, mode)):
        for i in members:
            spread[i] = (float(each[i]) / divisor if divisor else 0.0) * gradients[bag]
    return embedding_grad(keys, spread)


def embedding_bags_weights_grad(
    rows: Array, gradients: Array, row_splits: Array, weights: Array, mode: bytes
) -> Array:
    slopes = np.zeros(len(rows), rows.dtype)
    for bag, (members, each, divisor) in enumerate(_bags(row_splits, weights, mode)):
        products = {i: float(rows[i] @ gradients[bag]) for i in members}
        for i in members if divisor else ():
            total = sum(float(each[k]) * products[k] for k in members)
            of_divisor = {b"sum": 0, b"mean": 1, b"sqrtn": float(each[i]) / divisor}[mode]
            slopes[i] = (products[i] - of_divisor * total / divisor) / divisor
    return slopes


def _step(table: Embedding, keys: Array, gradients: Array, decay: float, rule: Any) -> None:
    """`rule(row, gradient, step number, moments)` changes the row and its moments in place."""
    table.steps += 1
    unique, sums = embedding_grad(keys, gradients)
    for key, gradient in zip(rows_of(unique, ()), sums, strict=True):
        if by_value(key) in table.entries:
            row = np.array(table.entries[by_value(key)][1], sums.dtype)
            moments = table.moments.setdefault(by_value(key), np.zeros((3, len(row)), row.dtype))
            penalized = gradient + decay * row if decay else gradient
            rule(row, penalized, table.steps - table.first_step, moments)
            table.entries[by_value(key)] = key, tuple(row.tolist())


def embedding_apply_sgd(table: Embedding, keys: Array, gradients: Array, *attrs: Any) -> None:
    lr, momentum, dampening, nesterov, weight_decay = attrs

    def rule(row: Array, gradient: Array, step: int, moments: Array) -> None:
        if momentum:
            moments[0] = momentum * moments[0] + (1 if step == 1 else 1 - dampening) * gradient
            gradient = gradient + momentum * moments[0] if nesterov else moments[0]
        row -= lr * gradient

    _step(table, keys, gradients, weight_decay, rule)


def embedding_apply_adagrad(table: Embedding, keys: Array, gradients: Array, *attrs: Any) -> None:
    lr, eps, start, rowwise, lr_decay, weight_decay = attrs

    def rule(row: Array, gradient: Array, step: int, moments: Array) -> None:
        rate, squares = lr / (1 + (step - 1) * lr_decay), moments[0]
        if rowwise:
            squares += sum((gradient * gradient).tolist()) / len(row)
            row -= rate / (np.sqrt(squares + start) + eps) * gradient
        else:
            squares += gradient * gradient
            row -= rate * (gradient / (np.sqrt(squares + start) + eps))

    _step(table, keys, gradients, weight_decay, rule)


def embedding_apply_adam(table: Embedding, keys: Array, gradients: Array, *attrs: Any) -> None:
    lr, weight_decay, beta1, beta2, eps, is_decoupled, amsgrad, corrects_eps = attrs
    kept = 1 - lr * weight_decay if is_decoupled else 1

    def rule(row: Array, gradient: Array, step: int, moments: Array) -> None:
        (mean, square, greatest), correction = moments, math.sqrt(1 - beta2**step)
        mean += (gradient - mean) * (1 - beta1)
        square += (gradient * gradient - square) * (1 - beta2)
        np.maximum(greatest, square, out=greatest)
        root = np.sqrt(greatest if amsgrad else square) + eps * (correction if corrects_eps else 1)
        row[:] = row * kept - lr * correction / (1 - beta1**step) * (mean / root)

    _step(table, keys, gradients, 0 if is_decoupled else weight_decay, rule)


def embedding_apply_rmsprop(table: Embedding, keys: Array, gradients: Array, *attrs: Any) -> None:
    lr, alpha, eps, momentum, centered, weight_decay = attrs

    def rule(row: Array, gradient: Array, step: int, moments: Array) -> None:
        square, mean, velocity = moments
        square += (gradient * gradient - square) * (1 - alpha)
        if centered:
            mean += (gradient - mean) * (1 - alpha)
        velocity[:] = momentum * velocity + gradient / (np.sqrt(square - mean * mean) + eps)
        row -= lr * velocity

    _step(table, keys, gradients, weight_decay, rule)


def embedding_apply_ftrl(table: Embedding, keys: Array, gradients: Array, *attrs: Any) -> None:
    lr, l1, l2, start, lr_power, l2_shrinkage, beta = attrs

    def powers(squares: Array) -> Array:
        return np.array([each**-lr_power for each in (squares + start).tolist()], squares.dtype)

    def rule(row: Array, gradient: Array, step: int, moments: Array) -> None:
        if lr == 0:
            return
        (squares, linear, _), before = moments, powers(moments[0])
        squares += gradient * gradient
        linear += gradient + 2 * l2_shrinkage * row - (powers(squares) - before) / lr * row
        quadratic = powers(squares) / lr + 2 * (l2 + beta / (2 * lr))
        row[:] = (np.clip(linear, -l1, l1) - linear) / np.where(quadratic, quadratic, np.inf)

    _step(table, keys, gradients, 0, rule)
