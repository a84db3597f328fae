"""Times random shapes through glu-run, a compiled library and Python, beside the fastest peer."""

import math
import sys

from .arguments import list_of, one_of
from .cases import HEADER, draw_cases, make_parser
from .contestants import FRONT_ENDS, GLU, PEERS
from .plan import Part, cpu_name
from .race import Effort
from .report import missing
from .results import Cell, Results
from .run import Runner
from .tables import duration, percent, ratio, table


def scores(cell: Cell) -> list[float | None]:
    return [cell.speedup(ours.name, over=cell.fastest_peer) for ours in FRONT_ENDS]


def report(results: Results) -> str:
    cells = sorted(results.cells, key=lambda c: min(filter(None, scores(c)), default=math.inf))
    names = [ours.name for ours in FRONT_ENDS]
    return table(
        "Random shapes",
        "The fastest peer's time over that of each way to call glu, with the worst case first.",
        [*HEADER, "Fastest peer", "ms", *names, "Least share of roofline"],
        (
            [
                *(cell.block.shape, cell.block.type, cell.threads, cell.tokens),
                cell.fastest_peer or "-",
                duration(cell.ms(cell.fastest_peer)),
                *map(ratio, scores(cell)),
                percent(min(results.roofline_share(cell, name) or 0 for name in names)),
            ]
            for cell in cells
        ),
    ) + missing(results)


def main() -> None:
    parser = make_parser("bench-shapes", __doc__, cases=20)
    peers = {peer.name: peer for peer in PEERS if peer.dense_blocks}
    add = parser.add_argument
    add("--peers", type=list_of(one_of(peers)), default=PEERS, help=f"of {', '.join(peers)}")
    add("--seconds", type=float, default=0.1, help="for each contestant and case (%(default)s)")
    arguments = parser.parse_args()
    if not (arguments.tools / GLU.worker).exists():
        sys.exit(f"error: {arguments.tools / GLU.worker} is not built")

    contestants = (*FRONT_ENDS, *arguments.peers)
    parts = {
        f"case {index}": Part(
            ((case.block.width, case.block.hidden),),
            (case.block.type,),
            (case.threads,),
            (case.tokens,),
            contestants,
        )
        for index, case in enumerate(draw_cases(arguments.count, arguments.seed, arguments.types))
    }
    results = Results(cpu_name(), parser.prog)
    try:
        Runner(arguments.tools, Effort(3, arguments.seconds), results).run(parts)
    finally:
        print(f"\n{report(results)}")
    if any(ours.name in cell.missing for cell in results.cells for ours in FRONT_ENDS):
        sys.exit("error: glu failed in some cases")


main()
