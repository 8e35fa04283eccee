"""The default thread count, on made-up machines with 64 cores."""

import os

import pytest
from common import run_python

from mapkit._base import cpus

V2 = "0::/pod/box", "/", "cgroup2 cgroup2 rw"
V1 = "3:cpuset:/other\n2:cpu,cpuacct:/pod/box\n0::/", "/", "cgroup cgroup rw,cpu,cpuacct"


@pytest.fixture(autouse=True)
def machine(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(cpus, "_PROCESS", tmp_path)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.delenv("MAPKIT_NUM_THREADS", raising=False)

    def describe(groups, mounted_group, kind, files):
        (tmp_path / "cgroup").write_text(f"{groups}\n")
        mount = rf"36 27 0:32 {mounted_group} {tmp_path}/c\040groups rw shared:9 - {kind}"
        (tmp_path / "mountinfo").write_text(f"27 1 8:1 / / rw - ext4 /dev/sda rw\n{mount}\n")
        for name, text in files.items():
            (path := tmp_path / "c groups" / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"{text}\n")

    return describe


def v1_quota(folder, quota):
    return {f"{folder}/cpu.cfs_quota_us": quota, f"{folder}/cpu.cfs_period_us": 100_000}


@pytest.mark.parametrize(
    ("system", "files", "count"),
    [
        (V2, {"pod/box/cpu.max": "200000 100000"}, 2),
        (V2, {"pod/box/cpu.max": "125000 50000"}, 3),
        (V2, {"pod/box/cpu.max": "1000 100000"}, 1),
        (V2, {"pod/box/cpu.max": "max 100000"}, 64),
        (V2, {"pod/box/cpu.max": "9000000 100000"}, 64),
        (V2, {"pod/box/cpu.max": "max 100000", "pod/cpu.max": "300000 100000"}, 3),
        (V2, {"pod/box/cpu.max": "500000 100000", "cpu.max": "400000 100000"}, 4),
        (V2, {"pod/box/cpu.max": "", "pod/other/cpu.max": "1 1", "../cpu.max": "1 1"}, 64),
        (("0::/../outside", *V2[1:]), {"cpu.max": "1 1"}, 64),
        (("nonsense", *V2[1:]), {}, 64),
        (V1, v1_quota("pod/box", 200_000) | v1_quota("other", 100_000), 2),
        (V1, v1_quota("pod/box", -1), 64),
        (V1, v1_quota("pod/box", -1) | v1_quota("pod", 300_000), 3),
        # Docker mounts the container's own group, but names groups as the host does.
        ((V1[0], "/pod/box", V1[2]), v1_quota(".", 200_000), 2),
        ((V1[0], "/pod", V1[2]), v1_quota(".", 500_000) | v1_quota("box", 200_000), 2),
        ((V1[0], "/elsewhere", V1[2]), v1_quota(".", 200_000), 64),
    ],
)
def test_the_tightest_cpu_quota_counts(machine, system, files, count):
    machine(*system, files)
    assert cpus.usable_cpus() == count


@pytest.mark.parametrize(
    ("setting", "count"),
    [("3", 3), ("4,2", 4), (" 4 , 2", 4), ("100", 64)]
    + [(bad, 64) for bad in ("", "0", "-1", "two", "1.5", ",2", "²")],
)
def test_omp_num_threads_lowers_the_count_unless_it_is_bad(monkeypatch, setting, count):
    monkeypatch.setenv("OMP_NUM_THREADS", setting)
    assert cpus.usable_cpus() == count


@pytest.mark.parametrize(("ours", "count"), [("", 1), ("12", 12)])
def test_mapkits_own_variable_wins(monkeypatch, ours, count):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.setenv("MAPKIT_NUM_THREADS", ours)
    assert run_python("import mapkit; print(mapkit.get_num_threads())") == f"{count}\n"
