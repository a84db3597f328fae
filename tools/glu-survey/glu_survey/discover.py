"""Finds the classes that may be feed-forward blocks, without importing them."""

import importlib.util
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

SOURCES = {
    "transformers": ["models/*/modeling_*.py"],
    "timm": ["layers/*.py", "models/*.py"],
    "diffusers": ["models/**/*.py"],
}

# Names only narrow the search. Whether a block has a gate is decided by running it.
BLOCK_CLASS = re.compile(
    r"^class (\w*(?:MLP|Mlp|FeedForward|Feedforward|FFN|Ffn|GLU|Glu(?!e)|GatedAct|GatedACT"
    r"|GatedLinear|Intermediate|ConvolutionModule|ConvModule|Expert)\w*)\(",
    re.MULTILINE,
)
NOT_A_BLOCK = re.compile(r"Model|Head|Config|Output$|Mixer$")

# Forms that a class takes only when asked.
VARIANTS: dict[str, list[dict[str, object]]] = {
    "timm.layers.mlp.GluMlp": [{"gate_last": False}, {"use_conv": True}],
    "diffusers.models.attention.FeedForward": [{"activation_fn": "swiglu"}],
}


@dataclass(frozen=True)
class Candidate:
    module: str
    class_name: str
    options: dict[str, object] = field(default_factory=dict)

    @property
    def library(self) -> str:
        return self.module.split(".")[0]

    @property
    def family(self) -> str:
        return self.module.split(".")[-2 if self.library == "transformers" else -1]

    @property
    def name(self) -> str:
        options = "".join(f",{key}={value}" for key, value in self.options.items())
        return f"{self.library}/{self.family}/{self.class_name}{options}"


def _modules(library: str) -> Iterator[tuple[str, Path]]:
    spec = importlib.util.find_spec(library)
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError(f"the survey needs the package {library}")
    root = Path(spec.origin).parent
    for pattern in SOURCES[library]:
        for path in sorted(root.glob(pattern)):
            yield ".".join(path.relative_to(root.parent).with_suffix("").parts), path


def find_candidates() -> Iterator[Candidate]:
    for library in SOURCES:
        for module, path in _modules(library):
            for class_name in BLOCK_CLASS.findall(path.read_text(encoding="utf-8")):
                if not NOT_A_BLOCK.search(class_name):
                    for options in [{}, *VARIANTS.get(f"{module}.{class_name}", [])]:
                        yield Candidate(module, class_name, options)
