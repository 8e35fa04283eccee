"""Each optimizer's settings beside PyTorch's, through saves, and a change of optimizer."""

import pickle

import numpy as np
import pytest
import rules
from common import entries, whole_state
from numpy.testing import assert_allclose, assert_array_equal

import mapkit as mk
from mapkit.errors import FailedPreconditionError, InvalidArgumentError
from mapkit.optimizers import SGD, Adagrad, Adam, Ftrl, RMSprop

KEYS = np.arange(5)
GRADIENTS = (
    np.random.default_rng(0).normal(size=(8, 5, 19)) * np.geomspace(1, 0.1, 8)[:, None, None]
)

FTRL = {"l1": 0.4, "l2": 0.2, "initial_accumulator_value": 0.3, "l2_shrinkage": 0.1, "beta": 0.5}
RULES = rules.RULES | {"ftrl": lambda: Ftrl(0.1, **FTRL)}

every_rule = pytest.mark.parametrize("name", RULES)
every_rule_of_torch = pytest.mark.parametrize("name", rules.TORCH_RULES)


def make(optimizer, dtype=mk.float64, **settings):
    emb = mk.Embedding(19, optimizer=optimizer, dtype=dtype, init_std=1, seed=0, **settings)
    emb(KEYS)
    return emb


def train(emb, gradients):
    for gradient in gradients:
        emb.apply_gradients(mk.SparseGradient(KEYS, gradient))


def assert_steps_as_in_torch(emb, name, gradients, tolerance=1e-12):
    import torch

    rows = torch.nn.Parameter(torch.tensor(emb[KEYS], dtype=torch.float64))
    kind, settings = rules.TORCH_RULES[name]
    optimizer = getattr(torch.optim, kind)([rows], **settings)
    for gradient in gradients:
        rows.grad = torch.tensor(gradient)
        optimizer.step()
        train(emb, [gradient])
        assert_allclose(emb[KEYS], rows.detach().numpy(), rtol=0, atol=tolerance)


@pytest.mark.needs("torch")
@every_rule_of_torch
def test_the_steps_are_torchs(probe, name):
    assert_steps_as_in_torch(make(RULES[name]()), name, GRADIENTS)
    assert_steps_as_in_torch(make(RULES[name](), mk.float32), name, GRADIENTS, 1e-5)


@pytest.mark.needs("torch")
@every_rule_of_torch
def test_another_kind_of_optimizer_starts_as_a_new_one_in_torch_does(name):
    emb = make(Adagrad(0.1, rowwise=True))
    train(emb, GRADIENTS[:3])
    emb.optimizer = RULES[name]()
    assert_steps_as_in_torch(emb.copy(), name, GRADIENTS[3:])


@pytest.mark.needs("torch")
def test_ftrl_as_a_modules_own_rule_from_a_warm_up_that_starts_at_zero():
    import torch

    emb, module = make(Ftrl(0.1, **FTRL)), mk.torch.Embedding.from_table(make(Ftrl(0.1, **FTRL)))
    optimizer = torch.optim.AdamW(module.parameters())
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: min(step, 1))
    for gradient in GRADIENTS:
        optimizer.zero_grad()
        module(KEYS).backward(torch.tensor(gradient))
        optimizer.step()
        schedule.step()
    train(emb, GRADIENTS[1:])
    assert_allclose(module.table[KEYS], emb[KEYS], rtol=1e-12)


@every_rule
def test_training_resumes_from_a_save_a_pickle_and_a_delta(name, tmp_path):
    emb = make(RULES[name](), track_changes=True)
    train(emb, GRADIENTS[:2])
    emb.save(tmp_path / "base")
    train(emb, GRADIENTS[2:4])
    emb.save_delta(tmp_path / "delta")
    emb.save(tmp_path / "whole")
    replica = mk.load(tmp_path / "base")
    replica.apply_delta(tmp_path / "delta")
    copies = [replica, mk.load(tmp_path / "whole"), pickle.loads(pickle.dumps(emb))]
    for each in (emb, *copies):
        train(each, GRADIENTS[4:])
        assert each.optimizer == RULES[name]() and whole_state(each) == whole_state(emb)


@every_rule
def test_a_step_leaves_the_other_rows_alone(name):
    emb = make(RULES[name]())
    train(emb, GRADIENTS[:2])
    before = emb[KEYS]
    emb.apply_gradients(mk.SparseGradient([2], GRADIENTS[2, :1]))
    assert (emb[KEYS] != before).any(axis=1).tolist() == [False, False, True, False, False]


@every_rule
def test_another_kind_of_optimizer_keeps_the_rows_and_their_order_of_use(name, tmp_path):
    emb = make(Adagrad(0.1, rowwise=True), max_size=5, track_changes=True)
    train(emb, GRADIENTS[:3])
    emb([0])
    emb.save(tmp_path / "base")
    fresh, served, before = make(RULES[name]()), emb.for_serving(), entries(emb)
    fresh.assign(*emb.export())
    emb.optimizer = RULES[name]()
    assert entries(emb) == before
    train(emb, GRADIENTS[3:5])
    emb.save_delta(tmp_path / "delta")
    replica = mk.load(tmp_path / "base")
    for each in (replica, served):
        each.apply_delta(tmp_path / "delta")
        assert entries(each) == entries(emb)
    train(fresh, GRADIENTS[3:])
    for each in (emb, replica):
        train(each, GRADIENTS[5:])
        assert_array_equal(each[KEYS], fresh[KEYS])
        each([9])
        assert each.contains(KEYS).tolist() == [True, False, True, True, True]


def test_the_same_kind_of_optimizer_keeps_the_moments_even_after_a_time_with_none():
    emb, twin = make(Adam(0.1)), make(Adam(0.1))
    train(twin, GRADIENTS)
    train(emb, GRADIENTS[:4])
    emb.optimizer = None
    emb = emb.copy()
    assert emb.optimizer is None
    emb.optimizer = Adam(0.1)
    train(emb, GRADIENTS[4:])
    assert whole_state(emb) == whole_state(twin)


def test_a_setting_that_needs_other_moments_takes_effect_at_the_next_step_that_is_taken():
    emb, twin = make(Adam(0.1)), make(Adam(0.1))
    for each in (emb, twin):
        train(each, GRADIENTS[:4])
    emb.optimizer.amsgrad = True
    before = whole_state(emb)
    for keys, values, lr in [(KEYS, GRADIENTS[0], -1), (KEYS[:2], GRADIENTS[0], None)]:
        with pytest.raises(InvalidArgumentError):
            emb.apply_gradients(mk.SparseGradient(keys, values), lr=lr)
    assert whole_state(emb) == before == whole_state(emb.copy())
    twin.optimizer = Adam(0.1, amsgrad=True)
    for each in (emb, twin):
        train(each, GRADIENTS[4:])
    assert whole_state(emb) == whole_state(twin)


def test_with_no_optimizer_it_refuses_only_to_step(tmp_path):
    emb = mk.Embedding(2)
    with mk.GradientTape() as tape:
        loss = np.sum(emb([1, 2]))
    emb.assign([1], [[3, 4]])
    emb.save(tmp_path / "rows")
    loaded, gradient = mk.load(tmp_path / "rows"), tape.gradient(loss, emb)
    with pytest.raises(FailedPreconditionError, match="optimizer="):
        loaded.apply_gradients(gradient)
    loaded.optimizer = SGD(1)
    loaded.apply_gradients(gradient)
    assert loaded[1].tolist() == [2, 3] and emb.for_serving()[1].tolist() == [3, 4]


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        *((SGD, {name: -1}) for name in ("momentum", "dampening", "weight_decay")),
        (SGD, {"nesterov": True}),
        (SGD, {"nesterov": True, "momentum": 0.9, "dampening": 0.1}),
        *((Adagrad, {name: -1}) for name in ("lr_decay", "weight_decay")),
        *((RMSprop, {name: -1}) for name in ("lr", "alpha", "eps", "momentum", "weight_decay")),
        (RMSprop, {"alpha": 1.5}),
        *((Ftrl, {name: -1}) for name in FTRL),
        (Ftrl, {"lr_power": 0.5}),
    ],
)
def test_a_setting_out_of_range_is_refused(kind, settings):
    with pytest.raises(InvalidArgumentError, match=next(iter(settings))):
        kind(**settings)
