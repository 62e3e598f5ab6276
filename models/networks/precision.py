"""Keeps the delicate steps of a network out of 16-bit training."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


@contextmanager
def full_precision() -> Iterator[None]:
    """Compute in 32 bits, whatever the recipe's `bfloat16`."""
    with torch.autocast("cpu", enabled=False), torch.autocast("cuda", enabled=False):
        yield
