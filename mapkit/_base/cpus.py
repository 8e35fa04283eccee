"""How many CPUs this process should keep busy."""

import math
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_PROCESS = Path("/proc/self")


def usable_cpus() -> int:
    """The number of cores, lowered to any CPU quota and to OMP_NUM_THREADS."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limits = [cores or 1]
    with suppress(ValueError):  # the variable is OpenMP's, so a bad value is not ours to refuse
        limits.append(int(os.environ.get("OMP_NUM_THREADS", "").partition(",")[0]))
    with suppress(OSError, ValueError):  # only Linux has cgroups
        limits += map(_quota, _cgroup_folders())
    return min(limit for limit in limits if limit > 0)


def _cgroup_folders() -> Iterator[Path]:
    """The folders of this process's cgroup and of its ancestors, whose quotas also apply."""
    groups = {}
    for line in _lines("cgroup"):
        _, controllers, path = line.split(":", 2)
        if not controllers or "cpu" in controllers.split(","):
            groups["cgroup" if controllers else "cgroup2"] = Path(path)
    for line in _lines("mountinfo"):
        fields = line.split(" ")
        group = groups.get(fields[-3])  # by the type of the file system
        if group is None or ".." in group.parts:  # ".." leads out of the groups that we can see
            continue
        # A container may mount only its own part of the tree.
        root, mount_point = map(_unescape, fields[3:5])
        for each in (group, *group.parents):
            if each.is_relative_to(root):
                yield mount_point / each.relative_to(root)


def _lines(name: str) -> list[str]:
    return [os.fsdecode(line) for line in (_PROCESS / name).read_bytes().splitlines()]


def _unescape(path: str) -> Path:
    """mountinfo writes spaces and backslashes in octal."""
    return Path(re.sub(r"\\([0-7]{3})", lambda match: chr(int(match[1], 8)), path))


def _quota(folder: Path) -> int:
    """A cgroup's quota in CPUs, rounded up, or 0 if it has none."""
    for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):  # version 2, then 1
        with suppress(OSError, ValueError):  # without a quota, version 2 says "max" and 1 says -1
            quota, period = " ".join((folder / name).read_text() for name in names).split()
            return math.ceil(int(quota) / int(period))
    return 0
