"""Times glu's kernels beside oneDNN, ONNX Runtime, ggml, OpenVINO, PyTorch and transformers.

Writes results.md, results.json and results.png. Lists are separated by commas. With any of
--shape, --types, --threads, --tokens, --contestants and --trained, only the suite runs unless
--parts says otherwise. A first run takes about twice as long as the next: torch.compile builds
kernels for every cell, and keeps them in ~/.cache/glu-mlir.
"""

import argparse
import dataclasses
import json
import math
import shlex
import sys
import time
from collections.abc import Mapping
from pathlib import Path

from .arguments import block_shape, count, list_of, one_of
from .contestants import AVX2, CONTESTANTS, DENSE, GLU, PEERS
from .plan import ALL_TYPES, CORES, FULL, MOST_STACK_BYTES, QUICK, Part, cpu_name
from .race import Effort
from .report import full_report, summary
from .results import Results
from .routing import SKEWS
from .run import Runner
from .worker import WorkerError


def thread_count(text: str) -> int:
    threads = len(CORES) if text == "all" else count(text)
    if threads > len(CORES):
        raise argparse.ArgumentTypeError(f"{threads} is more than the {len(CORES)} cores here")
    return threads


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/dev bench", description=__doc__)
    add = parser.add_argument

    def add_choices(flag: str, choices: Mapping[str, object]) -> None:
        add(flag, type=list_of(one_of(choices)), help=f"of {', '.join(choices)}")

    add("--quick", action="store_true", help="a sample that takes a few minutes")
    add_choices("--parts", {name: name for name in FULL})
    add(
        "--shape", dest="shapes", type=list_of(block_shape), help="WIDTHxHIDDEN, or 2048x768:8of128"
    )
    add_choices("--types", {name: name for name in ALL_TYPES})
    add("--threads", type=list_of(thread_count), help="numbers, or all")
    add("--tokens", type=list_of(count))
    add_choices("--routings", {name: name for name in SKEWS})
    add_choices("--contestants", {each.name: each for each in (*CONTESTANTS, DENSE)})
    add("--trained", action="store_true", help="SmolLM2's weights, tiled, instead of random ones")
    add("--avx2", action="store_true", help="hold every contestant to AVX2")
    add("--rounds", type=count, default=3, help="the fewest turns in a cell (%(default)s)")
    add("--seconds", type=float, default=0.4, help="for each contestant and cell (%(default)s)")
    add("--tools", type=Path, default="build/bin", help="the built tools (%(default)s)")
    add("--output", type=Path, default="build/bench", help="the results' folder (%(default)s)")
    return parser.parse_args()


def select_parts(arguments: argparse.Namespace) -> dict[str, Part]:
    parts = QUICK if arguments.quick else FULL
    fields = (field.name for field in dataclasses.fields(Part))
    chosen = {name: value for name in fields if (value := getattr(arguments, name))}
    names = arguments.parts or (["suite"] if chosen else parts)
    selected = {name: dataclasses.replace(parts[name], **chosen) for name in names}
    for name, part in selected.items():
        if not part.blocks:
            sys.exit(f"error: the experts of '{name}' take more than {MOST_STACK_BYTES:,} bytes")
    for block in (block for part in selected.values() for block in part.blocks):
        if block.quantization and math.gcd(block.width, block.hidden) % block.quantization.per_byte:
            sys.exit(f"error: {block.type} needs even sizes, not {block.shape}")
    if arguments.avx2:
        return {name: part.held_to(AVX2) for name, part in selected.items()}
    return selected


def write_results(results: Results, folder: Path) -> None:
    (folder / "results.json").write_text(json.dumps(dataclasses.asdict(results), indent=1))
    (folder / "results.md").write_text(full_report(results))
    (folder / "results.png").unlink(missing_ok=True)
    if any(cell.timings for cell in results.part("suite")):
        from .plot import write_plot  # matplotlib takes seconds to load.

        write_plot(results, folder / "results.png")


def main() -> None:
    arguments = parse_arguments()
    parts = select_parts(arguments)
    if not (arguments.tools / GLU.worker).exists():
        sys.exit(f"error: {arguments.tools / GLU.worker} is not built")
    arguments.output.mkdir(parents=True, exist_ok=True)
    results = Results(cpu_name(), shlex.join(["tools/dev", "bench", *sys.argv[1:]]))
    runner = Runner(arguments.tools, Effort(arguments.rounds, arguments.seconds), results)
    start = time.monotonic()
    try:
        runner.run(parts)
    except WorkerError as error:
        sys.exit(f"error: glu could not compile the benchmark: {error}")
    except KeyboardInterrupt:
        sys.exit("Interrupted; the results hold the cells that were finished.")
    finally:
        results.seconds = time.monotonic() - start
        write_results(results, arguments.output)
    print(f"\n{summary(results)}The rest is in {arguments.output}.")

    peers = {peer.name for peer in PEERS}
    if any(cell.missing.keys() - peers for cell in results.cells):
        sys.exit("error: glu failed in some cells")


main()
