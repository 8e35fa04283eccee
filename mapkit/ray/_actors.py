"""The actors of one table: starts them, calls them all at once, and names those that fail."""

import os
import time
import uuid
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import ray
from ray.exceptions import GetTimeoutError, RayError
from ray.experimental import internal_kv
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from mapkit._violation import Violation
from mapkit.errors import DeadlineExceededError, InvalidArgumentError, UnavailableError
from mapkit.ray._shard import NotLoaded, Shard

_NAMESPACE = "mapkit"
# No CPU is set aside, so the trainers keep them all. Threads let lookups go on during a save.
# Ray restarts no shard, since it would come back empty; `restore` starts another under its name.
_OPTIONS = {"num_cpus": 0, "max_concurrency": 4}
_SECONDS_TO_START = 120
_RemoteShard: Any = ray.remote(Shard)
_Answer = tuple[Any, Exception | None]
# Other handles find these by name, which does not keep an actor alive.
_replacements: dict[tuple[str, int], Any] = {}


class Actors:
    def __init__(self, count: int, timeout: float | None, options: Mapping[str, Any]) -> None:
        if not ray.is_initialized():
            ray.init(include_dashboard=False)  # joins the cluster that is running, if there is one
        self.count, self.timeout, self.options = count, timeout, dict(options)
        self._name = uuid.uuid4().hex
        self.handles = [self._start(shard) for shard in range(count)]
        self._call("ping", dict.fromkeys(range(count), ()), self._seconds_to_start)

    @property
    def _seconds_to_start(self) -> float | None:
        return None if self.timeout is None else max(self.timeout, _SECONDS_TO_START)

    @property
    def checkpoint(self) -> str | None:
        """The last one that any handle saved or loaded. Ray keeps it, so it outlives the shards."""
        folder = internal_kv._internal_kv_get(self._name, namespace=_NAMESPACE)
        return None if folder is None else os.fsdecode(folder)

    @checkpoint.setter
    def checkpoint(self, folder: str) -> None:
        internal_kv._internal_kv_put(self._name, os.fsencode(folder), namespace=_NAMESPACE)

    def _start(self, shard: int) -> Any:
        """Shards take the nodes in turn. Ray's own spreading is uneven for actors without CPUs."""
        alive = [node for node in ray.nodes() if node["Alive"]]
        nodes = sorted(
            n["NodeID"] for n in [n for n in alive if n["Resources"].get("CPU")] or alive
        )
        home = nodes[(int(self._name, 16) + shard) % len(nodes)]
        # The user's options may ask for what that node lacks.
        place = {
            "scheduling_strategy": NodeAffinitySchedulingStrategy(home, soft=bool(self.options))
        }
        naming = {"name": f"{self._name}-{shard}", "namespace": _NAMESPACE}
        return _RemoteShard.options(**_OPTIONS | place | self.options | naming).remote()

    def _follow(self, shard: int) -> bool:
        """Take up the actor that another handle's `restore` started, if there is one."""
        try:
            found = ray.get_actor(f"{self._name}-{shard}", _NAMESPACE)
        except ValueError:
            return False
        is_new = bool(found != self.handles[shard])
        self.handles[shard] = found if is_new else self.handles[shard]
        return is_new

    def call(self, method: str, arguments: Mapping[int, tuple[Any, ...]]) -> list[Any]:
        """The answers of the shards that have arguments."""
        return self._call(method, arguments, self.timeout)

    def call_all(self, method: str, *arguments: Any) -> list[Any]:
        return self.call(method, dict.fromkeys(range(self.count), arguments))

    def call_at_length(self, method: str, arguments: list[tuple[Any, ...]]) -> list[Any]:
        """For work on the whole table. It may take any time, as long as the shards answer pings."""
        self.call_all("ping")
        sent = [self.handles[n].run.remote(method, *each) for n, each in enumerate(arguments)]
        while ray.wait(sent, num_returns=len(sent), timeout=self.timeout)[1]:
            self.call_all("ping")
        return self._values({n: self._answer(n, each, None) for n, each in enumerate(sent)})

    def _call(
        self, method: str, arguments: Mapping[int, tuple[Any, ...]], timeout: float | None
    ) -> list[Any]:
        """Every shard has finished, or failed, before the first failure is raised."""
        deadline = None if timeout is None else time.monotonic() + timeout
        sent = {n: self.handles[n].run.remote(method, *each) for n, each in arguments.items()}
        answers = {shard: self._answer(shard, each, deadline) for shard, each in sent.items()}
        for shard, (_, error) in answers.items():
            if isinstance(error, UnavailableError) and self._follow(shard):
                again = self.handles[shard].run.remote(method, *arguments[shard])
                answers[shard] = self._answer(shard, again, deadline)
        return self._values(answers)

    def _values(self, answers: Mapping[int, _Answer]) -> list[Any]:
        for shard, (_, error) in answers.items():
            if isinstance(error, Violation):  # the one constraint that only a shard can check
                _, found, limit = error.args
                raise InvalidArgumentError(
                    f"Shard {shard} of {self.count} has {found} distinct keys of the batch, "
                    f"but its share of max_size is {limit}"
                )
            if error is not None:
                error.add_note(f"This came from shard {shard} of {self.count}.")
                raise error
        return [value for value, _ in answers.values()]

    def _answer(self, shard: int, sent: Any, deadline: float | None) -> _Answer:
        name, cure = f"Shard {shard} of {self.count}", "restore() goes back to the last checkpoint"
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
        """Replace each actor that is dead or silent by an empty one, which answers no lookup."""
        for shard in range(self.count):
            deadline, timeout = time.monotonic() + _SECONDS_TO_START, self.timeout
            while True:  # a replacement may be sent to a node whose death Ray has yet to notice
                try:
                    self._call("ping", {shard: ()}, timeout)
                    break
                except (UnavailableError, DeadlineExceededError):
                    if time.monotonic() > deadline:
                        raise
                ray.kill(self.handles[shard])
                time.sleep(0.1)
                with suppress(ValueError):  # Ray frees a name a moment after the kill
                    self.handles[shard] = _replacements[self._name, shard] = self._start(shard)
                    timeout = self._seconds_to_start

    def close(self) -> None:
        for shard in range(self.count):
            self._follow(shard)
            ray.kill(self.handles[shard])
            _replacements.pop((self._name, shard), None)
        internal_kv._internal_kv_del(self._name, namespace=_NAMESPACE)
