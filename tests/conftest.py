import gc
import importlib.util
import os
import sys
from unittest import mock

import pytest
from hypothesis import HealthCheck, settings

import mapkit as mk
from mapkit._native.support import memory
from mapkit._native.table import index, keyset

settings.register_profile(
    "repeatable",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("repeatable")

# OpenBLAS's idle threads spin for a while after NumPy is imported, in each of many child processes.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail a test that would be skipped")


def pytest_runtest_setup(item):
    for mark in item.iter_markers("needs"):
        if importlib.util.find_spec(*mark.args) is None:
            pytest.skip(f"{mark.args[0]} is not installed")


@pytest.fixture(scope="session")
def ray_home(tmp_path_factory):
    return tmp_path_factory.mktemp("home")


@pytest.fixture(scope="module")
def loopback_ray(ray_home):
    """The `ray` module, set so that a Ray which starts, here or in a child, stays on loopback."""
    import ray

    from mapkit.ray._startup import loopback

    # Never a cluster that happens to be running, and no token in the developer's home.
    with mock.patch.dict(os.environ, RAY_ADDRESS="local", HOME=str(ray_home)), loopback():
        yield ray
        ray.shutdown()


def pytest_collection_modifyitems(items):
    # These take longest. Started last, they would leave the other cores idle.
    items.sort(key=lambda item: item.path.parent.name != "sharding")
    for item in items:
        if any(mark.args == ("ray",) for mark in item.iter_markers("needs")):
            item.fixturenames = ["loopback_ray", *item.fixturenames]
            for kind in ("DeprecationWarning", "FutureWarning", "ResourceWarning"):  # Ray's own
                item.add_marker(pytest.mark.filterwarnings(f"ignore::{kind}"))


@pytest.fixture(scope="module", autouse=True)
def freeze_what_is_loaded():
    """The leak checks collect often, and need not walk all that earlier files have imported."""
    gc.collect()
    gc.freeze()


def refuse_skip(report, config):
    if report.skipped and config.getoption("--no-skips"):
        report.outcome, report.longrepr = "failed", f"skipped: {report.longrepr}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return refuse_skip((yield), item.config)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return refuse_skip((yield), collector.config)


@pytest.fixture(autouse=True)
def restore_process_settings():
    """Tests set these freely; none of it reaches the next test."""
    threads = mk.get_num_threads()
    yield
    memory.fail_allocation(None)
    keyset.keep_hash_bits(64)
    index.use_vector_probe(True)
    mk.set_num_threads(threads)


@pytest.fixture(params=["vector", "portable"])
def probe(request):
    """Runs the test once with each probe loop."""
    wants_vectors = request.param == "vector"
    if index.use_vector_probe(wants_vectors) != wants_vectors:
        assert wants_vectors
        pytest.skip("this processor has no vector probe")


@pytest.fixture
def switch_threads_often():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-4)
    yield
    sys.setswitchinterval(interval)
