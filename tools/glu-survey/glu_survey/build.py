"""Makes a tiny random instance of a class, and inputs that it accepts."""

import importlib
import inspect
import re
from collections.abc import Iterator
from typing import Any

import torch
from glu_mlir.torch.inputs import InputType, guess_inputs, required_parameters
from torch import Tensor, nn
from transformers import PreTrainedConfig

from .discover import Candidate

WIDTH, HIDDEN, EXPERTS, TOKENS = 32, 48, 4, 5

# The value of a setting or of a constructor's argument, by the first pattern that its name fits.
SIZES = {
    r"per_tok|top_k|topk": 2,
    r"experts$": EXPERTS,
    r"intermediate|inner|ffn|mlp|ff$|ff_|feed_?forward|hidden_features": HIDDEN,
    r"": WIDTH,
}
OTHER_ARGUMENTS: dict[str, object] = {
    r"layer_(idx|id|number|index|num)": 0,
    r"drop": 0.0,
    r"ratio|mult|factor": 2,
    r"(^|_)act(ivation)?(_|$)": "silu",
    r"^(is|use|has)_|bias": False,
    r"kernel": 3,
}
# Sizes that defaults often leave unset or at zero.
ESSENTIAL = re.compile(r"(intermediate_size|hidden_size|_features|_experts|per_tok)$")


def _look_up(table: dict[str, Any], name: str) -> Any:
    return next(value for pattern, value in table.items() if re.search(pattern, name))


def _shrink(name: str, value: object) -> object:
    if isinstance(value, list | tuple):
        return type(value)(_shrink(name, item) for item in value)
    size = _look_up(SIZES, name)
    if type(value) is int and value > size:
        return size
    if ESSENTIAL.search(name) and (value is None or type(value) is int):
        return size
    if isinstance(value, PreTrainedConfig):
        vars(value).update({key: _shrink(key, item) for key, item in vars(value).items()})
    return value


def _configs(candidate: Candidate, annotation: object) -> Iterator[Any]:
    """The family's default configurations, shrunk, with the annotated one first."""
    module = importlib.import_module(candidate.module)
    classes = [annotation, *vars(module).values()]
    for cls in dict.fromkeys(c for c in classes if inspect.isclass(c)):
        if issubclass(cls, PreTrainedConfig) and cls is not PreTrainedConfig:
            try:
                config: Any = _shrink("", cls())
            except Exception:  # Some have no defaults; another may serve.
                continue
            parts = [part for part in vars(config).values() if isinstance(part, PreTrainedConfig)]
            for each in [config, *parts]:
                # The only form of experts that torch.export can trace.
                each._experts_implementation = "batched_mm"
                yield each


def _arguments(candidate: Candidate, cls: type[nn.Module]) -> Iterator[dict[str, object]]:
    required = required_parameters(cls)
    arguments = {p.name: _look_up(OTHER_ARGUMENTS | SIZES, p.name) for p in required}
    arguments |= candidate.options
    optional = filter(ESSENTIAL.search, inspect.signature(cls).parameters)
    explicit = {name: _look_up(SIZES, name) for name in optional} | arguments
    config = next((p for p in required if re.search("config|cfg", p.name)), None)
    for each in [arguments, explicit]:
        if config is None:
            yield each
        else:
            yield from (each | {config.name: c} for c in _configs(candidate, config.annotation))


def _inputs(block: nn.Module) -> Iterator[tuple[Tensor, ...]]:
    count = len(required_parameters(block.forward))
    if len(inspect.signature(block.forward).parameters) == 3:
        routes = torch.rand(TOKENS, EXPERTS).topk(2)
        yield torch.randn(TOKENS, WIDTH), routes.indices, routes.values
    usual = InputType(3, -1, WIDTH, torch.float32, torch.device("cpu"))
    for guess in [usual, *guess_inputs(block)]:
        shape = guess.shape([2 * EXPERTS] if guess.rank == 2 else [2, TOKENS, 3, 4])
        yield tuple(torch.randn(shape) for _ in range(max(count, 1)))


def randomize(module: nn.Module) -> None:
    """Gives every parameter values that matter: libraries start many at 0 or 1."""
    for parameter in module.parameters():
        fan_in = parameter[0].numel() if parameter.dim() > 1 else 4
        nn.init.normal_(parameter, std=min(fan_in, WIDTH) ** -0.5)


def build(candidate: Candidate) -> tuple[nn.Module, tuple[Tensor, ...]]:
    """Tries configurations and input shapes until the block runs, or raises the first fault."""
    torch.manual_seed(0)
    cls = getattr(importlib.import_module(candidate.module), candidate.class_name)
    faults: list[Exception] = []
    for arguments in _arguments(candidate, cls):
        try:
            block = cls(**arguments).eval().requires_grad_(False)
        except Exception as fault:
            faults.append(fault)
            continue
        randomize(block)
        for inputs in _inputs(block):
            try:
                block(*inputs)
            except Exception as fault:
                faults.append(fault)
            else:
                return block, inputs
    raise faults[0] if faults else LookupError("the family has no default configuration")
