"""Seeded test inputs. They are made on the CPU; a case takes them to the device."""

import math
import zlib
from typing import Any

import torch
from torch import Tensor


class Inputs:
    def __init__(self, exercise: str) -> None:
        self.exercise = exercise
        self._generator = torch.Generator()
        self._reseed("visible")

    def _reseed(self, seed: int | str) -> None:
        self._generator.manual_seed(zlib.crc32(f"{self.exercise}/{seed}".encode()))
        # Round numbers are easier to read in a diagnosis, but they can sum to an exact tie.
        self._round = seed == "visible"

    def floats(self, *shape: int) -> Tensor:
        """Values within ±3, of distinct sizes and clear of zero, so that no tie or kink comes by chance."""
        count = math.prod(shape)
        steps = 10
        while 3 * steps - 1 < count:
            steps *= 10
        sizes = (torch.randperm(3 * steps - 1, generator=self._generator)[:count] + 1).double()
        if not self._round:
            sizes += 0.5 * torch.rand(count, generator=self._generator, dtype=torch.float64)
        signs = 2 * self.integers(0, 2, count) - 1
        return (signs * sizes / steps).reshape(shape)

    def strided(self, *shape: int) -> Tensor:
        """Like `floats`, but not contiguous: transposed, with a gap after every entry."""
        return self.floats(*reversed(shape), 2)[..., 0].permute(tuple(reversed(range(len(shape)))))

    def integers(self, low: int, high: int, *shape: int) -> Tensor:
        """From `low` up to, but not including, `high`."""
        return torch.randint(low, high, shape, generator=self._generator)

    def mask(self, *shape: int) -> Tensor:
        """True in half of the places, rounded up."""
        return (torch.randperm(math.prod(shape), generator=self._generator) % 2 == 0).reshape(shape)

    @staticmethod
    def tensor(data: Any) -> Tensor:
        """These exact values, in the same dtype as `floats`."""
        return torch.tensor(data, dtype=torch.float64)
