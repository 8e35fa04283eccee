"""Remembers a table's last checkpoint for all its handles, in an actor that is not a shard."""

from collections.abc import Mapping
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from mapkit.ray._actors import SECONDS_TO_START, Actors


class CheckpointRecord(Actors):
    def __init__(self, shard_options: Mapping[str, Any]) -> None:
        shared = {k: v for k, v in shard_options.items() if k in ("lifetime", "runtime_env")}
        super().__init__(1, SECONDS_TO_START, shared)

    def _placement(self, shard: int) -> Any:
        """Use the node of the table's owner, so that the record survives the loss of any other.

        The affinity is hard, since Ray may pass over a soft one while the node is busy.
        """
        return NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)

    def _describe(self, shard: int) -> str:
        return "The actor that records the last checkpoint"

    def read(self) -> str | None:
        self.revive()
        folder: str | None = self.call_all("last_checkpoint")[0]
        return folder

    def write(self, folder: str) -> None:
        self.revive()
        self.call_all("record_checkpoint", folder)
