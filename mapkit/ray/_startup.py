"""Joins the cluster that is running, or starts a Ray that talks to this machine alone."""

import atexit
import os
import secrets
import shutil
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import ray
from ray._private import ray_constants

_CONFIG = "ray_bootstrap_config.yaml"
_starting = threading.Lock()
_homes: list[tuple[int, Path]] = []  # each stand-in home, and the process that made it


def ensure_ray() -> None:
    with _starting:
        if ray.is_initialized():
            return
        if _has_cluster():
            ray.init(address="auto")  # with this address Ray never starts a new one
            return
        for_tasks = {"env_vars": {"HOME": str(Path.home())}}
        with loopback():
            ray.init(
                address="local",
                include_dashboard=False,
                resources={"TPU": 0},  # Ray asks a metadata address about any TPU that it counts
                runtime_env=for_tasks,
            )


def _has_cluster() -> bool:
    """Whether a plain `ray.init()` would join a cluster.

    Trying `address="auto"` is no test of that, since it also joins another program's private Ray.
    """
    if address := os.environ.get("RAY_ADDRESS"):
        return address != "local"
    temporary = os.environ.get("TMPDIR", "/tmp") if sys.platform == "linux" else "/tmp"
    return Path(os.environ.get("RAY_TMPDIR", temporary), "ray", "ray_current_cluster").exists()


@contextmanager
def loopback() -> Iterator[None]:
    """A Ray that starts in this block listens on loopback only, and contacts nothing."""
    # Ray reads its switch for loopback once, on import, and has no argument for it: it replaces a
    # node address of 127.0.0.1 by the network's. So the value that it read has to be changed too.
    settings = {
        "HOME": _stand_in_home(),
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # despite its name, the loopback switch
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "nowhere:",  # a cluster would still report that they are off
    }
    before = {name: os.environ[name] for name in settings if name in os.environ}
    allowed_clusters = ray_constants.ENABLE_RAY_CLUSTER
    try:
        os.environ.update(settings)
        ray_constants.ENABLE_RAY_CLUSTER = False
        yield
    finally:
        ray_constants.ENABLE_RAY_CLUSTER = allowed_clusters
        os.environ.update(before)
        for name in settings.keys() - before.keys():
            os.environ.pop(name, None)


def _stand_in_home() -> str:
    """Make a temporary home with links to everything in the user's, plus a Ray config file.

    Without that file Ray asks the cloud providers' metadata addresses where it is running, even
    with usage statistics and the dashboard off. Ray may read it at any time after `init`, so the
    folder stays until the program exits.
    """
    home, folder = Path.home().absolute(), Path(tempfile.mkdtemp(prefix="mapkit-ray-home-"))
    _homes.append((os.getpid(), folder))
    (folder / _CONFIG).write_text("provider: {type: local}\n")
    _ensure_token(home / ".ray")
    for name in {".ray", *(each.name for each in home.glob("*"))} - {_CONFIG}:
        (folder / name).symlink_to(home / name)
    return str(folder)


# Registered on import, so that it runs after the exit handlers of a program that uses tables.
@atexit.register
def _remove_homes() -> None:
    folders = [folder for process, folder in _homes if process == os.getpid()]
    if folders:
        ray.shutdown()  # a Ray that outlived its config file could ask the metadata addresses
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)  # rmtree follows no link into the real home


def _ensure_token(folder: Path) -> None:
    """Make the token that `ray.init` would. Tasks need it in the real home, not the stand-in."""
    with suppress(OSError):  # there is one already, or Ray will complain if it needs one
        folder.mkdir(mode=0o700, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=folder) as file:  # only its owner may read it
            file.write(secrets.token_hex(32))
            file.flush()
            # A link appears atomically, and never overwrites an existing token.
            os.link(file.name, folder / "auth_token")
