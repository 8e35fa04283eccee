"""What `ray.init` is given when a table finds no Ray. Ray's defaults are never run."""

import os
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import pytest
import yaml

from mapkit.errors import UnavailableError

pytestmark = pytest.mark.needs("ray")

CLUSTERS = "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"


class NotStarted(Exception):
    pass


@pytest.fixture
def init_call(loopback_ray, monkeypatch, tmp_path):
    """Gives what a stand-in for `ray.init` sees, in a program that imported Ray with defaults."""
    from ray._private import ray_constants

    from mapkit.ray import ShardedTable

    seen = SimpleNamespace()

    def init(**arguments):
        seen.arguments, seen.environment = arguments, dict(os.environ)
        seen.is_on_the_network = ray_constants.ENABLE_RAY_CLUSTER
        raise NotStarted

    def make_a_table():
        before = dict(os.environ)
        with pytest.raises(NotStarted):
            ShardedTable(1, int, int, 0)
        assert dict(os.environ) == before and ray_constants.ENABLE_RAY_CLUSTER
        return seen

    monkeypatch.setattr(loopback_ray, "init", init)
    monkeypatch.setattr(ray_constants, "ENABLE_RAY_CLUSTER", True)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    for name in [name for name in os.environ if name.startswith("RAY_")]:
        monkeypatch.delenv(name)
    (tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("RAY_TMPDIR", str(tmp_path))
    return make_a_table


@pytest.mark.parametrize("address", [None, "", "local"])
def test_a_new_ray_stays_on_loopback_and_contacts_nothing(init_call, monkeypatch, address):
    if address is not None:
        monkeypatch.setenv("RAY_ADDRESS", address)
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "1")
    seen = init_call()
    assert seen.arguments == {
        "address": "local",
        "include_dashboard": False,
        "resources": {"TPU": 0},
        "runtime_env": {"env_vars": {"HOME": os.environ["HOME"]}},
    }
    assert not seen.is_on_the_network
    assert seen.environment[CLUSTERS] == seen.environment["RAY_USAGE_STATS_ENABLED"] == "0"
    config = Path(seen.environment["HOME"], "ray_bootstrap_config.yaml")  # Ray may read it late
    assert yaml.safe_load(config.read_text()) == {"provider": {"type": "local"}}


def test_a_new_ray_finds_the_users_files_and_overwrites_none(init_call):
    own = {".netrc": "mine", "ray_bootstrap_config.yaml": "mine too"}
    for name, text in own.items():
        (Path.home() / name).write_text(text)
    stand_in = Path(init_call().environment["HOME"])
    assert (stand_in / ".netrc").read_text() == "mine"
    assert {name: (Path.home() / name).read_text() for name in own} == own


def test_ray_and_its_tasks_share_one_private_token_which_is_never_replaced(init_call):
    stand_in, token = Path(init_call().environment["HOME"]), Path.home() / ".ray/auth_token"
    assert (stand_in / ".ray/auth_token").samefile(token)
    assert len(first := token.read_text()) == 64 and token.stat().st_mode & 0o077 == 0
    init_call()
    assert token.read_text() == first


@pytest.mark.parametrize("cluster", ["named", "started", "started under TMPDIR"])
def test_a_cluster_is_joined_with_nothing_changed(init_call, monkeypatch, tmp_path, cluster):
    if cluster == "named":
        monkeypatch.setenv("RAY_ADDRESS", "127.0.0.1:6379")
    else:
        (tmp_path / "ray").mkdir()
        (tmp_path / "ray/ray_current_cluster").write_text("127.0.0.1:6379")
    if cluster == "started under TMPDIR":
        monkeypatch.setattr(sys, "platform", "linux")
        monkeypatch.delenv("RAY_TMPDIR")
        monkeypatch.setenv("TMPDIR", str(tmp_path))
    seen = init_call()
    assert seen.arguments == {"address": "auto"}  # which never starts a Ray
    assert seen.environment == dict(os.environ) and seen.is_on_the_network


def test_the_stand_in_home_is_removed_at_exit_and_the_users_files_stay(init_call, tmp_path):
    (Path.home() / "notes").mkdir()
    (Path.home() / "notes/today").write_text("mine")
    script = """
        import atexit, os, pathlib, sys, tempfile
        import mapkit.ray

        tempfile.tempdir = sys.argv[1]
        atexit.register(lambda: print(table[1], len([*pathlib.Path(sys.argv[1]).glob("mapkit-*")])))
        table = mapkit.ray.ShardedTable(1, int, int, 7)
    """
    command = [sys.executable, "-c", textwrap.dedent(script), tmp_path]
    environment = {k: v for k, v in os.environ.items() if k != "RAY_TMPDIR"}
    done = subprocess.run(command, env=environment | {"RAY_ADDRESS": "local"}, capture_output=True)
    assert done.stdout.split()[-2:] == [b"7", b"1"], done.stderr  # the program's handler came first
    assert not [*tmp_path.glob("mapkit-*")] and (Path.home() / "notes/today").read_text() == "mine"


def test_tasks_keep_their_home_and_an_ended_ray_is_not_started_again(loopback_ray, tmp_path):
    from mapkit.ray import ShardedTable

    @loopback_ray.remote
    def surroundings(table):
        import ray

        return os.environ["HOME"], ray.util.get_node_ip_address(), int(table[1])

    home = os.environ["HOME"]
    try:
        table = ShardedTable(1, int, int, 7)
        assert loopback_ray.get(surroundings.remote(table)) == (home, "127.0.0.1", 7)
        assert os.environ["HOME"] == home
        table.save(tmp_path)
    finally:
        loopback_ray.shutdown()
    with mock.patch.object(loopback_ray, "init", side_effect=NotStarted):
        for call in (table.size, table.export, table.restore, lambda: table.restore(tmp_path)):
            with pytest.raises(UnavailableError, match="shut down"):
                call()
        table.close()
