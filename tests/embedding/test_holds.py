"""A row that a tape has read stays until its step, in one process and on shards."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest
from common import column

import mapkit as mk
from mapkit.errors import FailedPreconditionError

ROOM = 24


def settings():
    return {"optimizer": mk.optimizers.SGD(1), "init_std": 0, "max_size": ROOM}


@pytest.fixture(scope="module")
def sharded(loopback_ray, tmp_path_factory):
    loopback_ray.init(num_cpus=2, include_dashboard=False, object_store_memory=100 << 20)
    with closing(mk.ray.ShardedEmbedding(2, 1, str, **settings())) as emb:
        emb.save(tmp_path_factory.mktemp("empty"))
        yield emb


@pytest.fixture(params=["int64", "str", pytest.param("sharded", marks=pytest.mark.needs("ray"))])
def emb(request):
    if request.param != "sharded":
        return mk.Embedding(1, str if request.param == "str" else mk.int64, **settings())
    shared = request.getfixturevalue("sharded")
    shared.restore()
    ray = request.getfixturevalue("loopback_ray")
    return ray.get(ray.put(shared))  # a handle that holds nothing


def keys_of(emb, numbers):
    return column(str if emb.key_dtype is mk.string else mk.int64, numbers)


def read(emb, numbers):
    """A tape that has read the keys, and its loss."""
    with mk.GradientTape() as tape:
        return tape, np.sum(emb(keys_of(emb, numbers)))


def churn(emb, start=1000):
    """Use far more new keys than fit."""
    for first in range(start, start + 4 * ROOM, 4):
        emb(keys_of(emb, range(first, first + 4)))
        assert len(emb) <= ROOM


def rows(emb, numbers):
    keys = keys_of(emb, numbers)
    pairs = zip(emb.contains(keys), emb[keys].ravel().tolist(), strict=True)
    return [row if is_there else None for is_there, row in pairs]


def test_the_tape_holds_rows_then_the_gradient_and_after_the_step_neither(emb):
    tape, loss = read(emb, [1, 2, 1])
    churn(emb)
    gradient = tape.gradient(loss, emb)
    del tape
    churn(emb)
    emb.apply_gradients(gradient)
    assert rows(emb, [1, 2]) == [-2, -1]
    churn(emb)
    assert rows(emb, [1, 2]) == [None, None]


def test_the_step_of_one_tape_leaves_the_rows_of_another_held(emb):
    (first, first_loss), (second, second_loss) = read(emb, [1, 2]), read(emb, [2, 3])
    emb.apply_gradients(first.gradient(first_loss, emb))
    churn(emb)
    emb.apply_gradients(second.gradient(second_loss, emb))
    assert rows(emb, [1, 2, 3]) == [None, -2, -1]


def test_what_is_dropped_holds_nothing(emb):
    tape, loss = read(emb, [1])
    other, other_loss = read(emb, [2])
    gradient = other.gradient(other_loss, emb)
    copy = pickle.loads(pickle.dumps(gradient))
    del tape, gradient
    churn(emb)
    assert rows(emb, [1, 2]) == [None, None] and loss.numpy() == 0 and len(copy.keys) == 1


def test_assign_passes_over_held_rows(emb):
    tape, loss = read(emb, [1, 2])
    for first in range(100, 100 + 4 * ROOM, 4):
        emb.assign(keys_of(emb, range(first, first + 4)), np.ones((4, 1)))
    emb.apply_gradients(tape.gradient(loss, emb))
    assert rows(emb, [1, 2, 100]) == [-1, -1, None] and len(emb) == ROOM


def test_set_bounds_passes_over_held_rows_or_is_refused(emb):
    tape, loss = read(emb, range(4))
    churn(emb)
    with pytest.raises(FailedPreconditionError, match="next step"):
        emb.set_bounds(min_count=2, max_size=3)
    assert len(emb) == ROOM and "min_count" not in repr(emb)
    emb.set_bounds(max_size=8)
    emb.apply_gradients(tape.gradient(loss, emb))
    assert rows(emb, range(4)) == [-1] * 4 and len(emb) == 8


def test_a_first_max_size_passes_over_the_rows_that_were_read_before(emb):
    emb.set_bounds(max_size=None)
    tape, loss = read(emb, [0])
    emb.apply_gradients(stepped := tape.gradient(loss, emb))
    tape, loss = read(emb, [1, 2])
    emb.set_bounds(max_size=ROOM)
    churn(emb)
    emb.apply_gradients(tape.gradient(loss, emb))
    assert rows(emb, [0, 1, 2]) == [None, -1, -1] and len(stepped.keys) == 1


@pytest.mark.needs("ray")
def test_a_shard_refuses_a_gradient_of_more_rows_than_it_holds(sharded):
    keys = keys_of(sharded, range(4 * ROOM))
    with pytest.raises(FailedPreconditionError, match="evicted before their step"):
        sharded.apply_gradients(mk.SparseGradient(keys, np.ones((len(keys), 1), np.float32)))


@pytest.mark.parametrize("is_assigned", [False, True], ids=["call", "assign"])
def test_a_call_is_refused_once_the_held_rows_leave_no_room(emb, is_assigned):
    with mk.GradientTape() as tape, pytest.raises(FailedPreconditionError, match="max_size"):
        losses = []
        for number in range(ROOM + 1):
            if is_assigned:
                emb.assign(keys_of(emb, [number]), [[0]])
            losses.append(emb(keys_of(emb, [number])))
    assert len(emb) == len(losses) >= ROOM // 2
    emb(keys_of(emb, range(len(losses))))  # held rows may be read again
    emb.apply_gradients(tape.gradient(losses, emb))
    assert rows(emb, range(number + 1)) == [-1] * number + [None]
    churn(emb)


def test_a_rare_key_that_was_read_takes_no_room():
    emb = mk.Embedding(1, min_count=2, **settings() | {"max_size": 2})
    tape, loss = read(emb, [*range(10), 0])
    for key in (20, 21, 22):
        emb([key, key])
    emb.apply_gradients(tape.gradient(loss, emb))
    assert rows(emb, [0, 1, 21, 22]) == [-2, None, None, 0]


def test_threads_read_and_step_while_many_rows_are_held(switch_threads_often):
    emb = mk.Embedding(1, **settings() | {"max_size": 1000})
    waiting = [read(emb, [key]) for key in range(100, 400)]

    def train(key):
        for _ in range(150):
            tape, loss = read(emb, [key])
            emb.apply_gradients(tape.gradient(loss, emb))

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(train, range(3)))
    assert rows(emb, range(3)) == [-150] * 3 and len(emb) == 3 + len(waiting)
