"""SipHash-2-4, on Python's integers."""

_WORD = 2**64
_SEED = b"somepseudorandomlygeneratedbytes"
# A round's steps: add v[j] to v[i]; rotate v[j] and mix v[i] into it; then rotate v[i].
_ROUND = [(0, 1, 13, 32), (2, 3, 16, 0), (0, 3, 21, 0), (2, 1, 17, 32)]


def _rotated(number: int, bits: int) -> int:
    return sum(divmod(number << bits, _WORD))


def _stir(v: list[int], rounds: int) -> None:
    for i, j, bits, turn in _ROUND * rounds:
        v[i] = (v[i] + v[j]) % _WORD
        v[j] = _rotated(v[j], bits) ^ v[i]
        v[i] = _rotated(v[i], turn)


def siphash(text: bytes, key: tuple[int, ...]) -> int:
    v = [int.from_bytes(_SEED[8 * i :][:8], "big") ^ key[i % 2] % _WORD for i in range(4)]
    padded = text + bytes(7 - len(text) % 8) + bytes([len(text) % 256])
    for start in range(0, len(padded), 8):
        word = int.from_bytes(padded[start:][:8], "little")
        v[3] ^= word
        _stir(v, 2)
        v[0] ^= word
    v[2] ^= 255
    _stir(v, 4)
    return v[0] ^ v[1] ^ v[2] ^ v[3]
