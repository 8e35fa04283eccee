"""The actors of one table: starts them, calls them all at once, and names those that fail."""

import random
import threading
import time
import uuid
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any, Self, TypeVar

import ray
from ray.exceptions import GetTimeoutError, RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from mapkit._base.violations import Violation
from mapkit.errors import DeadlineExceededError, InvalidArgumentError, UnavailableError
from mapkit.ray._shard import NotLoaded, Outdated, Overtaken, Shard
from mapkit.ray._startup import ensure_ray

_NAMESPACE = "mapkit"
# No CPU is set aside, so the trainers keep them all. Threads let lookups go on during a save.
# Ray restarts no shard, since it would come back empty; `restore` starts another under its name.
_OPTIONS = {"num_cpus": 0, "max_concurrency": 4}
_RESERVATIONS = ("num_cpus", "num_gpus", "memory", "resources", "accelerator_type")
SECONDS_TO_START = 120
_RemoteShard: Any = ray.remote(Shard)
_Answer = tuple[Any, Exception | None]
_Result = TypeVar("_Result")
# Keeps replacement actors alive. Other handles find them by name, which holds no reference.
_replacements: dict[tuple[str, int], Any] = {}
_epoch_lock = threading.RLock()  # a signal handler may use a table too


class Actors:
    def __init__(self, count: int, timeout: float | None, options: Mapping[str, Any]) -> None:
        self.count, self.timeout, self.options = count, timeout, dict(options)
        self._name = ""
        self._epochs = [0] * count  # `Shard.run` explains epochs
        self.handles: list[Any] = []

    def __copy__(self) -> Self:
        """A copy that any pickler can take, since it has the actors' name and no Ray handles."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), handles=[], _epochs=list(self._epochs))
        return twin

    def reconnect(self) -> Self:
        """Look the actors up by name, and take their handles if all are still running."""
        names = [f"{self._name}-{shard}" for shard in range(self.count)]
        with suppress(ValueError):
            self.handles = [ray.get_actor(n, _NAMESPACE) for n in names if ray.is_initialized()]
        return self

    def start(self) -> Self:
        ensure_ray()
        self._name = uuid.uuid4().hex
        self.handles = [self._start(shard) for shard in range(self.count)]
        return self

    def wait_for_start(self) -> None:
        self._call("ping", dict.fromkeys(range(self.count), ()), self._seconds_to_start)

    @property
    def _seconds_to_start(self) -> float | None:
        return None if self.timeout is None else max(self.timeout, SECONDS_TO_START)

    def _describe(self, shard: int) -> str:
        return f"Shard {shard} of {self.count}"

    def _placement(self, shard: int) -> Any:
        """Shards that reserve nothing take the nodes in turn, since Ray spreads them unevenly."""
        if any(map(self.options.get, _RESERVATIONS)):
            return "SPREAD"  # even a soft affinity would wait for a node that is full
        alive = [node for node in ray.nodes() if node["Alive"]]
        nodes = sorted(
            n["NodeID"] for n in [n for n in alive if n["Resources"].get("CPU")] or alive
        )
        home = nodes[(int(self._name, 16) + shard) % len(nodes)]
        # The user's options may ask for what that node lacks.
        return NodeAffinitySchedulingStrategy(home, soft=bool(self.options))

    def _start(self, shard: int) -> Any:
        place = {"scheduling_strategy": self._placement(shard)}
        naming = {"name": f"{self._name}-{shard}", "namespace": _NAMESPACE}
        return _RemoteShard.options(**_OPTIONS | place | self.options | naming).remote()

    def _follow_replacement(self, shard: int) -> None:
        """Switch to the replacement actor, if another handle's `restore` has started one."""
        with suppress(ValueError):
            found = ray.get_actor(f"{self._name}-{shard}", _NAMESPACE)
            if found != self.handles[shard]:
                self.handles[shard] = found

    def call(self, method: str, arguments: Mapping[int, tuple[Any, ...]]) -> list[Any]:
        """Call `method` on each shard that is a key of `arguments`, and return their results."""
        return self._call(method, arguments, self.timeout)

    def call_all(self, method: str, *arguments: Any) -> list[Any]:
        return self.call(method, dict.fromkeys(range(self.count), arguments))

    def call_without_deadline(self, method: str, arguments: list[tuple[Any, ...]]) -> list[Any]:
        """Call every shard for long work, with no time limit as long as all answer pings."""
        self.call_all("ping")
        return self._call(method, dict(enumerate(arguments)), None, pings=True)

    def with_ticket(self, take_snapshots: Callable[[int], _Result]) -> _Result:
        """Call `take_snapshots` with a ticket: a number above that of every snapshot so far.

        A shard takes snapshots only in ticket order. If another handle's gets in first, this
        retries with a new ticket.
        """
        while True:
            with suppress(Overtaken):
                return take_snapshots(1 + max(self.call_all("last_ticket")))
            time.sleep(random.SystemRandom().uniform(0, 0.05))  # or two handles may collide again

    def _call(
        self,
        method: str,
        arguments: Mapping[int, tuple[Any, ...]],
        timeout: float | None,
        pings: bool = False,
    ) -> list[Any]:
        """Call the shards in parallel. Wait for all of them before raising the first error."""
        if not self.handles:
            raise UnavailableError(
                "This sharded table was unpickled with no entries; restore(directory) loads them"
            )
        if not ray.is_initialized():  # any call into Ray would start one, with Ray's defaults
            raise UnavailableError("Ray was shut down; load() makes a table from a checkpoint")
        answers: dict[int, _Answer] = {}
        pending = dict(arguments)
        try:
            while pending:
                deadline = None if timeout is None else time.monotonic() + timeout
                actors = list(self.handles)
                sent = {
                    n: actors[n].run.remote(method, *each, epoch=self._epochs[n])
                    for n, each in pending.items()
                }
                if pings:
                    self._ping_until_done(list(sent.values()))
                for shard, each in sent.items():
                    _, error = answers[shard] = self._await_answer(shard, each, deadline)
                    if isinstance(error, Outdated):
                        with _epoch_lock:
                            self._epochs[shard] = max(self._epochs[shard], *error.args)
                        continue
                    if isinstance(error, UnavailableError | DeadlineExceededError):
                        self._abandon_calls([shard])
                    if isinstance(error, UnavailableError) and not pings:
                        self._follow_replacement(shard)
                        if self.handles[shard] is not actors[shard]:
                            continue
                    del pending[shard]
        except BaseException:  # such as Ctrl-C
            self._abandon_calls(pending)
            raise
        return self._results_or_raise(answers)

    def _ping_until_done(self, sent: list[Any]) -> None:
        while ray.wait(sent, num_returns=len(sent), timeout=self.timeout)[1]:
            self.call_all("ping")

    def _abandon_calls(self, shards: Iterable[int]) -> None:
        """Start a new epoch, so that abandoned calls cannot run after this handle's next call."""
        with _epoch_lock:
            for shard in shards:
                self._epochs[shard] += 1

    def _results_or_raise(self, answers: Mapping[int, _Answer]) -> list[Any]:
        for shard, (_, error) in answers.items():
            if isinstance(error, Violation) and error.args[0] == "fits_max_size":
                _, found, limit = error.args
                raise InvalidArgumentError(
                    f"Shard {shard} of {self.count} needs {found} rows for the batch, "
                    f"but its share of max_size is {limit}"
                )
            if error is not None:
                error.add_note(f"This came from shard {shard} of {self.count}.")
                raise error
        return [value for value, _ in answers.values()]

    def _await_answer(self, shard: int, sent: Any, deadline: float | None) -> _Answer:
        name, cure = self._describe(shard), "restore() goes back to the last checkpoint"
        try:
            left = None if deadline is None else max(deadline - time.monotonic(), 0.01)
            value, error = ray.get(sent, timeout=left)
        except GetTimeoutError:
            return None, DeadlineExceededError(f"{name} gave no answer in time; {cure}")
        except RayError as failure:
            value, error = None, UnavailableError(f"{name} is dead or out of reach; {cure}")
            error.__cause__ = failure
        if isinstance(error, NotLoaded):
            error = UnavailableError(f"{name} has lost its entries; {cure}")
        return value, error

    def revive(self) -> None:
        """Replace each dead or silent actor with an empty one, which refuses calls until loaded."""
        if not self.handles:
            self.start().wait_for_start()
        for shard in range(self.count):
            deadline, timeout = time.monotonic() + SECONDS_TO_START, self.timeout
            while True:  # a replacement may be sent to a node whose death Ray has yet to notice
                try:
                    self._call("ping", {shard: ()}, timeout)
                    break
                except (UnavailableError, DeadlineExceededError):
                    if time.monotonic() > deadline or not ray.is_initialized():
                        raise
                ray.kill(self.handles[shard])
                time.sleep(0.1)
                with suppress(ValueError):  # Ray frees a name a moment after the kill
                    self.handles[shard] = _replacements[self._name, shard] = self._start(shard)
                    timeout = self._seconds_to_start

    def close(self) -> None:
        for shard in range(len(self.handles)):
            if ray.is_initialized():
                self._follow_replacement(shard)
                ray.kill(self.handles[shard])
            _replacements.pop((self._name, shard), None)
