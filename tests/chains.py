"""A state machine for a chain of deltas, which the local and the sharded embedding both run."""

import contextlib
import itertools
import pickle
import random
import sys
import warnings
from functools import partial

import numpy as np
from common import column

import mapkit as mk
from mapkit._embedding.interface import contents_of
from mapkit._native.support import memory
from mapkit.errors import AlreadyExistsError, FailedPreconditionError, ResourceExhaustedError
from mapkit.optimizers import SGD, Adagrad, Adam, RMSprop


def step(emb, keys):
    with mk.GradientTape() as tape:
        loss = np.sum((emb(keys) - 1) ** 2)
    emb.apply_gradients(tape.gradient(loss, emb))


RULES = [Adam, SGD, partial(Adagrad, rowwise=True), partial(RMSprop, momentum=0.5, centered=True)]
CHANGES = {
    "step": step,
    "read": lambda emb, keys: emb(keys),
    "update": lambda emb, keys: emb.apply_gradients(
        mk.SparseGradient(keys, np.ones((len(keys), 2)))
    ),
    "assign": lambda emb, keys: emb.assign(keys, np.ones((len(keys), 2))),
    "remove": lambda emb, keys: emb.remove(keys),
    "evict": lambda emb, keys: emb.evict(unused_for=len(keys)),
    "decay": lambda emb, keys: emb.decay_counts(0.5),
    "bounds": lambda emb, keys: emb.set_bounds(min_count=1 + len(keys) % 3, max_size=6 + len(keys)),
    "rate": lambda emb, keys: setattr(emb.optimizer, "lr", len(keys) / 8),
    "rule": lambda emb, keys: setattr(emb, "optimizer", RULES[len(keys) % len(RULES)]()),
}


def interrupted(point, work, *arguments):
    """Run it with Ctrl-C at that call or return in mapkit's code. Returns whether it came."""
    points = itertools.count()

    def profile(frame, event, _):
        if frame.f_globals["__name__"].startswith("mapkit") and next(points) == point:
            raise KeyboardInterrupt

    with warnings.catch_warnings(), contextlib.suppress(KeyboardInterrupt):
        warnings.simplefilter("ignore", ResourceWarning)  # as for a file that was just opened
        hook, sys.unraisablehook = sys.unraisablehook, lambda _: None  # as in a generator's close
        sys.setprofile(profile)
        try:
            work(*arguments)
        finally:
            sys.setprofile(None)
            sys.unraisablehook = hook
    return next(points) > point


class Chain:
    """A trainer, the files that it writes, and copies of it that follow those files."""

    changes = CHANGES
    points = 700  # about as many as a save has

    def __init__(self, trainer, folder, seed):
        self.trainer, self.folder, self.random = trainer, folder, random.Random(seed)
        self.key_dtype = str if trainer.key_dtype is mk.string else mk.int64
        self.names, self.copies, self.seen = itertools.count(), [], set()
        trainer.save(folder / "base")
        self.deltas, self.expected = [], self.contents(trainer)

    def contents(self, emb):
        state = contents_of(emb)
        return state.settings, {name: array.tobytes() for name, array in state.arrays.items()}

    def opened(self, path):
        return contextlib.nullcontext(mk.load(path))

    def run(self, steps):
        rules = [self.change] * 4 + [self.save_delta] * 3 + [self.save, self.copy, self.resume]
        for _ in range(steps):
            self.random.choice(rules)()
            self.replay()

    def change(self):
        keys = column(self.key_dtype, self.random.choices(range(24), k=self.random.randint(1, 6)))
        self.changes[self.random.choice([*self.changes, "step", "step"])](self.trainer, keys)

    def disturbed(self, work, path):
        """Save in one of the ways that may go wrong, or in none."""
        trouble = self.random.choice(["none", "none", "ctrl-c", "ctrl-c", "memory", "folder"])
        if trouble == "ctrl-c":
            is_hit = interrupted(self.random.randrange(self.points), work, path)
        elif trouble == "memory":
            memory.fail_allocation(self.random.randrange(12), arrays=True)
            with contextlib.suppress(ResourceExhaustedError):
                work(path)
            is_hit = memory.fail_allocation(None)
        elif is_hit := trouble == "folder":
            (self.folder / "file").touch()
            with contextlib.suppress(OSError):
                work(self.folder / "file" / "within")
        else:
            work(path)
        if is_hit:
            self.seen.add(trouble)

    def save_delta(self):
        with contextlib.suppress(AlreadyExistsError):
            self.trainer.save_delta(self.random.choice([self.folder / "base", *self.deltas]))
        self.disturbed(self.trainer.save_delta, path := self.folder / f"{next(self.names)}.delta")
        if path.exists():
            self.deltas.append(path)
            self.expected = self.contents(self.trainer)
            for copy, dtype in self.copies:
                self.follow(copy, dtype, path)

    def follow(self, copy, dtype, path):
        before = self.contents(copy)
        if self.random.random() < 0.5:
            interrupted(self.random.randrange(self.points), copy.apply_delta, path)
        if copy.stats().save_id != self.trainer.stats().save_id:
            assert self.contents(copy) == before
            copy.apply_delta(path)
        fresh = self.trainer.for_serving(dtype) if dtype else self.trainer
        assert self.contents(copy) == self.contents(fresh)
        assert copy.stats().delta_number == self.trainer.stats().delta_number
        self.seen.add(f"followed as {dtype}")

    def save(self):
        self.disturbed(self.trainer.save, path := self.folder / f"{next(self.names)}.backup")
        if path.is_file() or (path / "manifest.json").exists():  # shards may leave a bare folder
            self.keep(mk.load(path), None)

    def copy(self):
        dtype = self.random.choice([None, "float32", "int8"])
        copy = self.trainer.for_serving(dtype) if dtype else self.trainer
        self.keep(pickle.loads(pickle.dumps(copy)), dtype)

    def keep(self, copy, dtype):
        self.copies = [*self.copies[-3:], (copy, dtype)]

    def resume(self):
        """The trainer dies after some more work. A copy of that work is in no chain."""
        resumed = pickle.loads(pickle.dumps(self.trainer))
        step(self.trainer, column(self.key_dtype, [1, 1, 1]))
        lost, self.trainer = self.trainer.copy(), resumed
        count = len(self.deltas)
        self.save_delta()
        if len(self.deltas) > count:
            with contextlib.suppress(FailedPreconditionError):
                lost.apply_delta(self.deltas[-1])
                raise AssertionError("a copy of another history took the delta")
            self.seen.add("resumed")

    def replay(self):
        with self.opened(self.folder / "base") as replica:
            for path in sorted(self.folder.glob("*.delta"), key=lambda path: int(path.stem)):
                replica.apply_delta(path)
            assert self.contents(replica) == self.expected
