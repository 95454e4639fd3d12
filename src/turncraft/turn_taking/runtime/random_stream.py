"""A stream of uniform draws whose whole state is a seed and a position."""

from random import Random

# Reseeding after this many draws bounds the time that it takes to seek to a position.
BLOCK_SIZE = 1024
# Seeded sessions of a version 1 policy draw from one generator. Seeking takes linear time.
UNLIMITED_BLOCK_SIZE = 2**48


class RandomStream:
    """The draws of `Random(seed).random`, from `position` on, reseeded for each later block."""

    def __init__(self, seed: str, position: int, block_size: int) -> None:
        self.seed, self.position, self.block_size = seed, position, block_size
        self._generator: Random | None = None

    def draw_uniform(self) -> float:
        """Return the next number in [0, 1)."""
        block, offset = divmod(self.position, self.block_size)
        if self._generator is None or offset == 0:
            self._generator = Random(f"block/{block}/{self.seed}" if block else self.seed)
            # A draw consumes 64 bits.
            self._generator.getrandbits(64 * offset)
        self.position += 1
        return self._generator.random()
