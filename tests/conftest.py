import pytest
from hypothesis import HealthCheck, settings

import mapkit as mk
from mapkit._native import index, keyset, memory

settings.register_profile(
    "repeatable",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("repeatable")


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail a test that would be skipped")


def pytest_runtest_setup(item):
    for mark in item.iter_markers("needs"):
        pytest.importorskip(*mark.args)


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
