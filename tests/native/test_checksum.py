"""The compiled CRC-32, against zlib's."""

import time
import zlib

import numpy as np
import pytest

from mapkit._native.support.checksum import BackgroundChecksum, crc32

DATA = np.random.default_rng(0).bytes(3_000_001)


@pytest.mark.parametrize("start", [0, 1, 0x89ABCDEF, 2**32 - 1])
def test_every_length_and_alignment(start):
    for length in [*range(600), len(DATA) - 17]:
        data = memoryview(DATA)[length % 17 :][:length]
        assert crc32(data, start) == zlib.crc32(data, start)


@pytest.mark.parametrize("size", [0, 100, 2_000_000, 10**9])
@pytest.mark.parametrize("pause", [0, 0.02])
def test_the_background_covers_a_prefix_of_its_range(tmp_path, size, pause):
    (tmp_path / "data").write_bytes(DATA)
    with (tmp_path / "data").open("rb") as file:
        BackgroundChecksum(file.fileno(), 0, size)  # dropped while it runs
        background = BackgroundChecksum(file.fileno(), 7, size)
        time.sleep(pause)
        done, checksum = background.stop()
    assert done <= min(size, len(DATA) - 7) and checksum == zlib.crc32(DATA[7:][:done])
