"""FarmHash's Fingerprint64, on Python's integers. Every product is taken modulo 2^64."""

_K0, _K1, _K2 = 0xC3A5C85C97CB3127, 0xB492B66FBE98F273, 0x9AE16A3B2F90404F
_WORD = 2**64


def _rotated(number: int, bits: int) -> int:
    high, low = divmod(number % _WORD, 1 << bits)
    return high + (low << 64 - bits)


def _mixed(number: int) -> int:
    return number % _WORD ^ number % _WORD >> 47


def _merged(u: int, v: int, factor: int) -> int:
    return _mixed((v ^ _mixed((u ^ v) * factor)) * factor) * factor % _WORD


def _word(text: bytes, start: int, size: int = 8) -> int:
    return int.from_bytes(text[start:][:size], "little")


def fingerprint(text: bytes) -> int:
    n, factor = len(text), _K2 + 2 * len(text)
    if n == 0:
        return _K2
    if n < 4:
        y, z = text[0] + text[n // 2] * 256, n + text[-1] * 4
        return _mixed(y * _K2 ^ z * _K0) * _K2 % _WORD
    if n < 8:
        return _merged(n + _word(text, 0, 4) * 8, _word(text, -4), factor)
    if n <= 16:
        a, b = _word(text, 0) + _K2, _word(text, -8)
        return _merged(_rotated(b, 37) * factor + a, (_rotated(a, 25) + b) * factor, factor)
    if n > 64:
        return _of_blocks(text)
    a, b = _word(text, 0) * (_K1 if n <= 32 else _K2), _word(text, 8)
    c, d = _word(text, -8) * factor, _word(text, -16) * _K2
    y = _rotated(a + b, 43) + _rotated(c, 30) + d
    z = _merged(y, a + _rotated(b + _K2, 18) + c, factor)
    if n <= 32:
        return z
    e, f = _word(text, 16) * factor, _word(text, 24)
    g, h = (y + _word(text, -32)) * factor, (z + _word(text, -24)) * factor
    return _merged(_rotated(e + f, 43) + _rotated(g, 30) + h, e + _rotated(f + a, 18) + g, factor)


def _absorbed(words: list[int], a: int, b: int) -> list[int]:
    first, total = a + words[0], a + sum(words[:3])
    return [total + words[3], _rotated(b + first + words[3], 21) + _rotated(total, 44) + first]


def _of_blocks(text: bytes) -> int:
    x, y = 81 * _K2 + _word(text, 0), 81 * _K1 + 113
    z, v, w = _mixed(y * _K2 + 113) * _K2, [0, 0], [0, 0]
    for start in [*range(0, len(text) - 64, 64), -64]:
        words = [_word(text, start + 8 * i) for i in range(8)]
        factor, weight = (_K1, 1) if start >= 0 else (_K1 + z % 256 * 2, 9)
        if start < 0:
            w[0] += (len(text) - 1) % 64
            v[0] += w[0]
            w[0] += v[0]
        x = (_rotated(x + y + v[0] + words[1], 37) * factor ^ w[1] * weight) % _WORD
        y = (_rotated(y + v[1] + words[6], 42) * factor + v[0] * weight + words[5]) % _WORD
        z = _rotated(z + w[0], 33) * factor % _WORD
        v = _absorbed(words[:4], v[1] * factor % _WORD, x + w[0])
        w = _absorbed(words[4:], (z + w[1]) % _WORD, y + words[2])
        x, z = z, x
    low, high = _merged(v[0], w[0], factor), _merged(v[1], w[1], factor)
    return _merged(low + _mixed(y) * _K0 + z, high + x, factor)
