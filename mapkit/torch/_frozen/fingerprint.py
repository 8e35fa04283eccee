"""The bucket that a StaticVocabularyTable gives an unknown integer: FarmHash of its decimal text.

It follows `_native/text/fingerprint.pyx`, for texts of up to 20 bytes. Words are unsigned there,
and here are the int64s with the same bits, since torch and ONNX lack most operations on uint64.
"""

import torch

from mapkit.torch._frozen.inputs import cast, signed

_K0, _K1, _K2 = map(signed, (0xC3A5C85C97CB3127, 0xB492B66FBE98F273, 0x9AE16A3B2F90404F))
_LONGEST = 20
_HALF, _BYTE = 2**32 - 1, 2**8 - 1


class DecimalBuckets(torch.nn.Module):
    powers: torch.Tensor

    def __init__(self, count: int, device: torch.device) -> None:
        super().__init__()
        self.count = count
        powers = [10**exponent for exponent in reversed(range(_LONGEST - 1))]
        self.register_buffer("powers", torch.tensor(powers, device=device))

    def forward(self, keys: torch.Tensor) -> torch.Tensor:
        """The bucket of each of a vector of keys."""
        hashes, count = _fingerprint(*self._text(keys[:, None]))[:, 0], self.count
        remainders = hashes % count
        # A negative hash stands for itself plus 2**64.
        return torch.where(hashes < 0, remainders - (count - 2**64 % count), remainders) % count

    def _text(self, keys: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The bytes of each of a column of keys, aligned to the right; and how many there are."""
        codes = cast(keys, torch.int64)
        is_negative = torch.zeros_like(codes).bool() if keys.dtype is torch.uint64 else codes < 0
        magnitudes = torch.where(is_negative, -codes, codes)
        tens = _shift(magnitudes, 1) // 5
        leading = tens // self.powers
        digits = torch.cat([leading % 10, magnitudes - tens * 10], 1)
        length = (leading > 0).sum(1, keepdim=True) + 1 + is_negative.long()
        is_first = torch.arange(_LONGEST, device=keys.device) == _LONGEST - length
        return torch.where(is_first & is_negative, ord("-"), digits + ord("0")), length


def _fingerprint(text: torch.Tensor, length: torch.Tensor) -> torch.Tensor:
    words = torch.nn.functional.pad(text, (0, 15))
    for size in (1, 2, 4):  # each column becomes the 8-byte word that starts at it
        words = words[:, :-size] + words[:, size:] * 256**size
    start, factor = _LONGEST - length, 2 * length + _K2
    first, second, middle = (words.gather(1, start + at) for at in (0, 8, length // 2))
    last_1, last_4, last_8, last_16 = (words[:, _LONGEST - n, None] for n in (1, 4, 8, 16))

    a, b = (first & _BYTE) + (middle & _BYTE) * 256, length + last_1 * 4
    up_to_3 = _mix((a * _K2) ^ (b * _K0)) * _K2

    up_to_7 = length + (first & _HALF) * 8, last_4
    a = first + _K2
    up_to_16 = _rotate(last_8, 37) * factor + a, (_rotate(a, 25) + last_8) * factor
    a, c = first * _K1, last_8 * factor
    longer = (
        _rotate(a + second, 43) + _rotate(c, 30) + last_16 * _K2,
        a + _rotate(second + _K2, 18) + c,
    )
    u, v = (
        torch.where(length <= 7, x, torch.where(length <= 16, y, z))
        for x, y, z in zip(up_to_7, up_to_16, longer, strict=True)
    )
    return torch.where(length <= 3, up_to_3, _mix((v ^ _mix((u ^ v) * factor)) * factor) * factor)


def _shift(words: torch.Tensor, bits: int) -> torch.Tensor:
    """Shift right, filling with zeros."""
    return torch.bitwise_right_shift(words, bits) & (2 ** (64 - bits) - 1)


def _rotate(words: torch.Tensor, bits: int) -> torch.Tensor:
    return _shift(words, bits) + words * 2 ** (64 - bits)


def _mix(words: torch.Tensor) -> torch.Tensor:
    return words ^ _shift(words, 47)
