"""The actors of one table: starts them, calls them all at once, and names those that fail."""

import time
import uuid
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import ray
from ray.exceptions import GetTimeoutError, RayError

from mapkit.errors import DeadlineExceededError, UnavailableError
from mapkit.ray._shard import NotLoaded, Shard

_NAMESPACE = "mapkit"
# No CPU is set aside, so the trainers keep them all. Threads let lookups go on during a save.
# Ray restarts no shard, since it would come back empty; `restore` starts another under its name.
_OPTIONS = {"num_cpus": 0, "max_concurrency": 4, "scheduling_strategy": "SPREAD"}
_SECONDS_TO_START = 120
_RemoteShard: Any = ray.remote(Shard)


class Actors:
    def __init__(self, count: int, timeout: float | None, options: Mapping[str, Any]) -> None:
        if not ray.is_initialized():
            ray.init(include_dashboard=False)  # joins the cluster that is running, if there is one
        self.count, self.timeout, self.options = count, timeout, dict(options)
        self.checkpoint: str | None = None
        self._name = uuid.uuid4().hex
        self.handles = [self._start(shard) for shard in range(count)]
        self._await_start()

    def _start(self, shard: int) -> Any:
        naming = {"name": f"{self._name}-{shard}", "namespace": _NAMESPACE}
        return _RemoteShard.options(**_OPTIONS | self.options | naming).remote()

    def _await_start(self) -> list[str | None]:
        longest = None if self.timeout is None else max(self.timeout, _SECONDS_TO_START)
        return self._call("last_checkpoint", dict.fromkeys(range(self.count), ()), longest)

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
        """For work on files, which takes as long as the table is large."""
        return self._call(method, dict(enumerate(arguments)), None)

    def _call(
        self, method: str, arguments: Mapping[int, tuple[Any, ...]], timeout: float | None
    ) -> list[Any]:
        """Every shard has finished, or failed, before the first failure is raised."""
        deadline = None if timeout is None else time.monotonic() + timeout
        sent = {n: self.handles[n].run.remote(method, *each) for n, each in arguments.items()}
        answers = [self._answer(n, sent[n], deadline) for n in sent]
        for position, (shard, (_, error)) in enumerate(zip(sent, answers, strict=True)):
            if isinstance(error, UnavailableError) and self._follow(shard):
                again = self.handles[shard].run.remote(method, *arguments[shard])
                answers[position] = self._answer(shard, again, deadline)
        for shard, (_, error) in zip(sent, answers, strict=True):
            if error is not None:
                error.add_note(f"This came from shard {shard} of {self.count}.")
                raise error
        return [value for value, _ in answers]

    def _answer(
        self, shard: int, sent: Any, deadline: float | None
    ) -> tuple[Any, Exception | None]:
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
            try:
                self.call("last_checkpoint", {shard: ()})
            except (UnavailableError, DeadlineExceededError):
                ray.kill(self.handles[shard])
                self.handles[shard] = self._restart(shard)
        self._await_start()

    def _restart(self, shard: int) -> Any:
        deadline = time.monotonic() + _SECONDS_TO_START
        while time.monotonic() < deadline:
            with suppress(ValueError):  # Ray frees a name a moment after the kill
                return self._start(shard)
            time.sleep(0.05)
        return self._start(shard)

    def last_checkpoint(self) -> str | None:
        """The shards know best, since any handle may have saved."""
        for shard in range(self.count):
            with suppress(UnavailableError, DeadlineExceededError):
                (folder,) = self.call("last_checkpoint", {shard: ()})
                self.checkpoint = folder or self.checkpoint
                if folder:
                    break
        return self.checkpoint

    def close(self) -> None:
        for shard in range(self.count):
            self._follow(shard)
            ray.kill(self.handles[shard])
