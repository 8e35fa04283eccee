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
