"""Stacked experts of transformers, whose config chooses among several equal forwards."""

from typing import Any, Literal

from torch import nn

from ._refusal import Refusal

#: Only the first can be traced. The second copies no weights.
Implementation = Literal["batched_mm", "eager"]
#: What the implementations call on their module.
METHODS = {"_apply_gate", "_apply_post_expert_norm"}


class _Config:
    def __init__(self, config: object, implementation: Implementation) -> None:
        self._config = config
        self._experts_implementation = implementation

    def __getattr__(self, name: str) -> Any:
        return getattr(self._config, name)


def has_implementations(module: nn.Module) -> bool:
    """Whether its class was decorated with `use_experts_implementation`."""
    return hasattr(module, "_is_expert_parallel")


def refuse_foreign_implementation(module: Any) -> None:
    from transformers.integrations.moe import ALL_EXPERTS_FUNCTIONS

    name = module.config._experts_implementation
    origin = getattr(ALL_EXPERTS_FUNCTIONS.get(name), "__module__", "")
    if name not in (None, "eager") and not origin.startswith("transformers."):
        raise Refusal(f"its experts run on {name}, which is not part of transformers")


def choose(module: nn.Module, implementation: Implementation) -> dict[str, object]:
    """The attributes with which a copy of `module` runs that implementation."""
    # Parallel experts would compute another rank's tokens and mask them. A kernel skips them.
    return {"config": _Config(module.config, implementation), "_is_expert_parallel": False}
