"""Writes a folder of compiled GPU kernels, and a script that checks and times them.

Copy it to a machine with an NVIDIA GPU and PyTorch, and run `python run.py` there. Lists are
separated by commas. With --shape or --tokens, only bf16 SwiGLU is built unless --variants says
otherwise. A shape with experts gets both routings.
"""

import argparse
import hashlib
import itertools
import os
import re
import shutil
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ..arguments import count
from ..gates import OTHER_GATES, SWIGLU
from ..gpu.manifest import (
    MAIN_VARIANT,
    MANIFEST,
    ROUTING_FILES,
    SAMPLE_TOKENS,
    Cell,
    Kernel,
    Manifest,
    add_selection,
    expand_quick,
)
from ..routing import SKEWS, Routings
from ..suite import MAIN_SHAPE, MIXTURES, SHAPES, TOKENS, Block, MixtureShape, Orientation, Shape
from .libraries import BuildError, Compiler

GPU_TOKENS = (*TOKENS, 2048, 8192)
# Each has a type, a gate and an orientation.
VARIANTS: dict[str, tuple[str, str, Orientation]] = {
    **{type: (type, SWIGLU.name, "out_in") for type in (MAIN_VARIANT, "f16", "f32")},
    "in-out": ("bf16", SWIGLU.name, "in_out"),
    **{
        re.sub(r"\W", "-", gate.name.lower()): ("bf16", gate.name, "out_in") for gate in OTHER_GATES
    },
}
# Those of mixtures, each with its kind of routing.
ROUTINGS = {f"experts-{kind}": kind for kind in SKEWS}

PACKAGE = Path(__file__).parents[1]
SOURCES = ("__init__.py", "arguments.py", "pytorch.py", "suite.py", "tables.py", "gpu/*.py")
MOST_MIB = 64


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/dev gpu-bundle", description=__doc__)
    add = parser.add_argument
    add("--target", choices=("sm_90a", "sm_80"), default="sm_90a", help="(%(default)s)")
    add_selection(parser)
    add("--candidates", type=count, default=8, help="the most for a projection (%(default)s)")
    add("--tools", type=Path, default="build/bin", help="the built tools (%(default)s)")
    add("-o", dest="output", type=Path, default="build/gpu-bundle", help="(%(default)s)")
    arguments = parser.parse_args()
    expand_quick(arguments)
    known = [*VARIANTS, *ROUTINGS]
    for variant in {*(arguments.variants or ())} - {*known}:
        parser.error(f"argument --variants: '{variant}' is not one of {', '.join(known)}")
    return arguments


def list_mixture(block: Block, variants: list[str], tokens: tuple[int, ...]) -> list[Cell]:
    """One token has no skew."""
    return [
        Cell(name, block, SWIGLU.name, "out_in", n, Routings.draw(block, n, ROUTINGS[name]).touched)
        for n in tokens
        for name in (variants if n > 1 else variants[:1])
    ]


def list_blocks(
    variants: tuple[str, ...] = (),
    shapes: tuple[Shape | MixtureShape, ...] = (),
    tokens: tuple[int, ...] = (),
) -> list[list[Cell]]:
    """The cells of each block. What is not given is as in the suite."""
    if not variants:
        variants = (
            *([MAIN_VARIANT] if shapes or tokens else VARIANTS),
            *(ROUTINGS if shapes or not tokens else ()),
        )
    blocks = []
    for variant in (name for name in variants if name in VARIANTS):
        type, gate, orientation = VARIANTS[variant]
        is_main = variant == MAIN_VARIANT
        counts = tokens or (GPU_TOKENS if is_main else SAMPLE_TOKENS)
        for shape in shapes or (SHAPES if is_main else MAIN_SHAPE):
            if not (block := Block.of(shape, type)).experts:
                blocks.append([Cell(variant, block, gate, orientation, n) for n in counts])
    routed = [name for name in variants if name in ROUTINGS]
    for shape in shapes or MIXTURES:
        if routed and (block := Block.of(shape, MAIN_VARIANT)).experts:
            blocks.append(list_mixture(block, routed, tokens or GPU_TOKENS))
    return blocks


def write_routing(cell: Cell, bundle: Path) -> None:
    routings = Routings.draw(cell.block, cell.tokens, ROUTINGS[cell.variant])
    folder = cell.routing_folder(bundle)
    folder.mkdir(parents=True)
    for name, array in zip(ROUTING_FILES, (routings.experts[0], routings.weights), strict=True):
        array.tofile(folder / name)


def build(arguments: argparse.Namespace, folder: Path) -> Manifest:
    blocks = list_blocks(arguments.variants, arguments.shapes, arguments.tokens)
    if not blocks:
        raise BuildError("none of those variants goes with those shapes")
    for cell in itertools.chain(*blocks):
        if cell.block.experts:
            write_routing(cell, folder)
    compiler = Compiler(arguments.tools, arguments.target, folder, arguments.candidates)
    kernels: dict[str, list[Kernel]] = {}
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for cells, compiled in zip(blocks, pool.map(compiler.compile, blocks), strict=True):
            print(f"Compiled {cells[0].block.shape} {cells[0].variant}", flush=True)
            kernels |= compiled

    digest = hashlib.sha256()
    for path in sorted(filter(Path.is_file, folder.rglob("*"))):
        digest.update(path.read_bytes())
    suite, cells = (
        [cell for block in group for cell in block] for group in (list_blocks(), blocks)
    )
    manifest = Manifest(arguments.target, digest.hexdigest(), suite, cells, kernels)
    manifest.write(folder)

    shutil.copy(Path(__file__).with_name("run.py"), folder)
    for source in (path for pattern in SOURCES for path in PACKAGE.glob(pattern)):
        copy = folder / source.relative_to(PACKAGE.parent)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, copy)
    return manifest


def write_bundle(arguments: argparse.Namespace) -> None:
    output: Path = arguments.output
    is_bundle = (output / MANIFEST).exists() and (output / PACKAGE.name).exists()
    if output.exists() and not is_bundle and any(output.iterdir()):
        raise BuildError(f"{output} is neither empty nor a bundle")
    with tempfile.TemporaryDirectory(prefix="glu-bundle-") as name:
        draft = Path(name) / "bundle"
        draft.mkdir()
        manifest = build(arguments, draft)
        mib = sum(path.stat().st_size for path in draft.rglob("*")) / 2**20
        if mib > MOST_MIB:
            raise BuildError(f"the bundle takes {mib:.0f} MiB, over {MOST_MIB}; choose fewer cells")
        # Results that lie in an older bundle stay.
        for folder in draft.iterdir():
            if (output / folder.name).is_dir():
                shutil.rmtree(output / folder.name)
        shutil.copytree(draft, output, dirs_exist_ok=True)
    kernels = len({kernel for kernels in manifest.kernels.values() for kernel in kernels})
    print(f"{output} holds {len(manifest.cells)} cells and {kernels} schedules in {mib:.1f} MiB.")


def main() -> None:
    try:
        write_bundle(parse_arguments())
    except (BuildError, OSError) as error:
        sys.exit(f"error: {error}")


main()
