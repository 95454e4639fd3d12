"""Reproducible random streams that are cheap enough to draw from at every step.

The generator is SplitMix64 (Steele, Lea and Flood 2014). Its state is one 64-bit counter, so any
integer is a valid seed.
"""

from hashlib import blake2b

import numpy as np
from numpy.typing import NDArray

from turncraft.caching.kernels import compile_kernel
from turncraft.online.jit import compiled

type Stream = NDArray[np.uint64]

_INCREMENT = np.uint64(0x9E3779B97F4A7C15)
_MULTIPLIER_1, _MULTIPLIER_2 = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)


def derive_seed(*keys: object) -> int:
    """Return a 63-bit hash of the `repr` of `keys`, such as (seed, experiment name, run)."""
    return int.from_bytes(blake2b(repr(keys).encode(), digest_size=8).digest()) >> 1


def create_stream(*keys: object) -> Stream:
    """Return a generator state seeded with `derive_seed(*keys)`."""
    return np.array([derive_seed(*keys)], np.uint64)


# Compiled even when called from Python, where NumPy would warn about the intended overflow.
@compile_kernel
def _draw_53_bits(stream: Stream) -> int:
    stream[0] += _INCREMENT
    mixed = stream[0]
    mixed = (mixed ^ (mixed >> np.uint64(30))) * _MULTIPLIER_1
    mixed = (mixed ^ (mixed >> np.uint64(27))) * _MULTIPLIER_2
    return np.int64((mixed ^ (mixed >> np.uint64(31))) >> np.uint64(11))  # type: ignore[return-value]


@compiled
def uniform(stream: Stream) -> float:
    """Advance `stream` and return a uniform float in [0, 1)."""
    return _draw_53_bits(stream) * 2.0**-53


@compiled
def below(stream: Stream, count: int) -> int:
    """Advance `stream` and return a uniform integer in [0, `count`), for `count` ≤ 2³¹."""
    # Without sign bits, the compiler omits the negative-index check at each use.
    return (_draw_53_bits(stream) >> 21) * count >> 32 & 0x7FFFFFFF
