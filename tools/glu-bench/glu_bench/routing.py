"""Which experts the tokens of a mixture choose."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import numpy.typing as npt

from .suite import Block

# The n-th most popular expert is drawn with a probability proportional to n to minus this power.
# If skewed, most tokens choose the first.
SKEWS = {"even": 0, "skewed": 1}


@dataclass(frozen=True)
class Routings:
    """One routing under several numberings of the experts, which calls take in turns.

    Each goes on to the experts that have waited longest, so that their weights are cold.
    """

    experts: npt.NDArray[np.int64]
    """[routing, token, choice]"""
    weights: npt.NDArray[np.float32]
    """[token, choice]"""
    touched: int
    """How many experts each routing chooses at all."""

    @classmethod
    def draw(cls, block: Block, tokens: int, kind: str) -> Self:
        random = np.random.default_rng(tokens)
        # The largest logits with Gumbel noise are a draw without replacement.
        logits = random.gumbel(size=(tokens, block.experts))
        logits -= SKEWS[kind] * np.log1p(np.arange(block.experts))
        chosen, ranks = np.unique(np.argsort(-logits)[:, : block.choices], return_inverse=True)
        touched = len(chosen)
        starts = np.arange(0, math.lcm(touched, block.experts), touched)
        numbers = (starts[:, None, None] + ranks) % block.experts
        weights = random.dirichlet(np.ones(block.choices), tokens).astype(np.float32)
        return cls(random.permutation(block.experts)[numbers], weights, touched)
