"""The rows take their rule and their rate from the torch optimizer that holds them."""

import copy
import io

import pytest

import mapkit as mk
from mapkit.errors import InvalidArgumentError

torch = pytest.importorskip("torch")
mt = pytest.importorskip("mapkit.torch")
pytestmark = pytest.mark.needs("torch")
nn, optim, close, each = torch.nn, torch.optim, torch.testing.assert_close, pytest.mark.parametrize

ROWS = 6
# Every step reads every row, so that a dense rule and its sparse form agree.
BATCHES = [torch.cat([torch.arange(ROWS), torch.arange(step % ROWS)]) for step in range(8)]
RULES = [
    ("SGD", {"momentum": 0.9, "weight_decay": 0.1}),
    ("SGD", {"momentum": 0.9, "nesterov": True, "fused": True}),
    ("SGD", {"momentum": 0.5, "dampening": 0.2, "maximize": True}),
    ("Adagrad", {}),
    ("Adagrad", {"lr_decay": 0.1, "weight_decay": 0.1, "initial_accumulator_value": 0.5}),
    ("Adam", {"eps": 0.01, "weight_decay": 0.1}),
    ("Adam", {"betas": (0.5, 0.6), "amsgrad": True, "maximize": True}),
    ("AdamW", {}),
    ("AdamW", {"weight_decay": 0.3, "fused": True}),
    ("RMSprop", {"weight_decay": 0.1}),
    ("RMSprop", {"momentum": 0.5, "centered": True, "alpha": 0.9, "foreach": True}),
]


def twins(sparse=False, **settings):
    torch.manual_seed(0)
    theirs = nn.Sequential(nn.Embedding(ROWS, 3, sparse=sparse), nn.Linear(3, 1)).double()
    ours = nn.Sequential(mt.Embedding(3, dtype=torch.float64, **settings), copy.deepcopy(theirs[1]))
    ours[0].table.assign(torch.arange(ROWS), theirs[0].weight.detach())
    return ours, theirs


def train(model, optimizer, scheduler=None, batches=BATCHES):
    for batch in batches:
        optimizer.zero_grad()
        (model(batch) - 1).square().mean().backward()
        optimizer.step()
        if scheduler is not None:
            scheduler.step()


def assert_alike(ours, theirs):
    close(torch.from_numpy(ours[0].table[torch.arange(ROWS)]), theirs[0].weight.detach())
    close(ours[1].weight, theirs[1].weight)


@each(("name", "settings"), RULES, ids=str)
def test_only_the_layer_is_swapped(name, settings):
    models = twins()
    for model in models:
        optimizer = getattr(optim, name)(model.parameters(), 0.05, **settings)
        train(model, optimizer, optim.lr_scheduler.StepLR(optimizer, 3, 0.5))
    assert_alike(*models)


def test_as_in_sparse_adam_a_step_touches_only_the_rows_that_were_read():
    models = twins(sparse=True)
    for model in models:
        optimizer = optim.SparseAdam(model[0].parameters(), 0.05, eps=0.01)
        train(model, optimizer, batches=[batch[ROWS - 1 :] for batch in BATCHES])
    assert_alike(*models)


@each("lr", [0, 0.3, torch.tensor(0.25)])
def test_groups_and_a_schedule_that_cycles_the_momentum(lr):
    models = twins()
    for model in models:
        own = {"params": model[0].parameters(), "lr": copy.deepcopy(lr), "weight_decay": 0.2}
        optimizer = optim.AdamW([{"params": model[1].parameters()}, own], 0.01)
        train(model, optimizer)
        train(model, optimizer, optim.lr_scheduler.OneCycleLR(optimizer, [0.1, 0.2], 20))
    assert_alike(*models)


def test_another_kind_of_optimizer_starts_afresh():
    models = twins()
    for model in models:
        train(model, optim.Adam(model.parameters(), 0.05))
        train(model, optim.Adagrad(model.parameters(), 0.05))
    assert_alike(*models)


@each("other", [optim.SGD, optim.Adam])
def test_optimizers_that_take_turns_would_spoil_each_others_moments(other):
    model = twins()[0]
    train(model, first := optim.Adam(model.parameters(), 0.05))
    saved = model.state_dict()
    train(model, second := other(model.parameters(), 0.05))
    with pytest.raises(mk.errors.FailedPreconditionError, match="take turns"):
        train(model, first)
    model.load_state_dict(saved)  # which brings the first one's moments back
    train(model, first)
    model[0].table.optimizer = mk.optimizers.Adam()
    for optimizer in (second, first):
        train(model, optimizer)


@each("schedule", [None, "StepLR", "OneCycleLR"])
def test_the_advice_for_optimizers_that_take_turns_keeps_the_rule_and_the_rate(schedule):
    def make(model):
        optimizer = optim.Adam([{"params": model.parameters(), "lr": 0.05}], 0.05, weight_decay=0.1)
        settings = {"max_lr": 0.2, "total_steps": 20, "cycle_momentum": False}
        settings = {"step_size": 2} if schedule == "StepLR" else settings
        return optimizer, schedule and getattr(optim.lr_scheduler, schedule)(optimizer, **settings)

    model = twins()[0]
    train(model, *(first := make(model)))
    train(model, optim.Adam(model.parameters()))
    with pytest.raises(mk.errors.FailedPreconditionError, match="take turns") as refusal:
        train(model, *first)
    advised = eval(str(refusal.value).partition("optimizer=")[2], {"mapkit": mk})
    assert advised.lr == 0.05
    ours, theirs = twins(optimizer=advised)
    for model in (ours, theirs):
        train(model, *make(model))
    assert_alike(ours, theirs)
    for optimizer in [optim.Adam(ours.parameters()), optim.Adam(ours.parameters())] * 2:
        train(ours, optimizer)


def test_optimizers_without_moments_may_take_turns():
    models = twins()
    for model in models:
        for optimizer in [optim.SGD(model.parameters(), lr) for lr in (0.01, 0.02)] * 2:
            train(model, optimizer)
    assert_alike(*models)


@each("settings", [{}, {"optimizer": mk.optimizers.Adagrad(0.3)}], ids=["following", "own rule"])
def test_resuming_is_exact(settings):
    def build():
        model = twins(**settings)[0]
        optimizer = optim.AdamW(model.parameters(), 0.05)
        return model, optimizer, optim.lr_scheduler.ExponentialLR(optimizer, 0.9)

    train(*(run := build()))
    torch.save([part.state_dict() for part in run], file := io.BytesIO())
    for part, state in zip(
        resumed := build(), torch.load(io.BytesIO(file.getvalue())), strict=True
    ):
        part.load_state_dict(state)
    train(*run)
    train(*resumed)
    close(run[0].state_dict(), resumed[0].state_dict(), rtol=0, atol=0)


def by_hand(optimizer):
    class Halving:
        def step(self):
            for group in optimizer.param_groups:
                group["lr"] /= 2

    return Halving()


@each("name", ["Adam", "Rprop"])
@each("schedule", [by_hand, lambda optimizer: optim.lr_scheduler.LinearLR(optimizer, 0.1)])
def test_an_own_rule_keeps_its_rate_and_is_scaled_as_its_group_is(name, schedule):
    ours, theirs = twins(optimizer=mk.optimizers.Adagrad(0.3))
    ours[1].requires_grad_(False), theirs[1].requires_grad_(False)
    for model, optimizer in [
        (ours, getattr(optim, name)(ours.parameters(), 0.001)),
        (theirs, optim.Adagrad(theirs.parameters(), 0.3)),
    ]:
        train(model, optimizer, schedule(optimizer))
    assert_alike(ours, theirs)


def test_a_warm_up_by_hand_must_name_its_full_rate():
    ours, theirs = twins(optimizer=mk.optimizers.SGD(0.2))
    optimizer = optim.SGD(ours.parameters(), 0.1)
    optimizer.param_groups[0]["lr"] = 0.01
    with pytest.raises(InvalidArgumentError, match="'initial_lr'"):
        train(ours, optimizer)
    optimizer.param_groups[0]["initial_lr"] = 0.1
    train(ours, optimizer)
    groups = [{"params": theirs[0].parameters(), "lr": 0.02}, {"params": theirs[1].parameters()}]
    train(theirs, optim.SGD(groups, 0.01))
    assert_alike(ours, theirs)


class Renamed(optim.Adam):
    pass


class Signed(optim.SGD):
    def step(self, closure=None):
        raise AssertionError("the refusal comes first")


def test_a_subclass_that_has_its_parents_step_is_followed():
    models = twins()
    for model in models:
        train(model, Renamed(model.parameters(), 0.05))
    assert_alike(*models)


@each("kind", [optim.Adadelta, optim.NAdam, Signed, mt.SparseOptimizer])
def test_any_other_rule_is_refused_before_anything_moves(kind):
    ours, theirs = twins()
    with pytest.raises(InvalidArgumentError, match="optimizer="):
        train(ours, kind(ours if kind is mt.SparseOptimizer else ours.parameters()))
    assert_alike(ours, theirs)


def test_lbfgs_is_refused():
    ours, _ = twins(optimizer=mk.optimizers.SGD())
    with pytest.raises(InvalidArgumentError, match="LBFGS"):
        optim.LBFGS(ours.parameters()).step(lambda: ours(BATCHES[0]).sum().backward())
