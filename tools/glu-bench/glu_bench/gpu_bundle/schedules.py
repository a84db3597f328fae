"""The text of `#glu.gpu_schedule`, and the tilings that are worth a try beside the planner's."""

import math
import re
from dataclasses import dataclass, replace

WARPS = "warps"
TILING = re.compile(
    r"<(?P<form>\w+)(?: \[(?P<warps>[\d, ]+)\])?(?P<sizes>(?:, \w+ = \d+)+)"
    r"(?:, fallback = (?P<fallback><[^>]+>))?>"
)
SCHEDULE = re.compile(r"#glu.gpu_schedule<(?:up_to (\d+), )?\[(.*?>)\]>")

# The form, the tokens, and the units of all matrices together.
WGMMA_TILES = (
    ("cooperative", 128, 256),
    ("ping_pong", 128, 192),
    ("ping_pong", 128, 128),
    ("cooperative", 256, 128),
    ("ping_pong", 64, 256),
    ("cooperative", 128, 128),
    ("ping_pong", 64, 128),
    ("ping_pong", 64, 64),
)
WGMMA_SIDE = 64
WGMMA_STAGES = 8
# Up to here, wgmma would multiply little but padding.
MMA_TOKENS = 8


@dataclass(frozen=True)
class Tiling:
    form: str
    tokens: int
    units: int
    depth: int
    stages: int
    split: int = 1
    cluster: int = 1
    warps: tuple[int, ...] = ()
    fallback: "Tiling | None" = None

    @staticmethod
    def parse_all(text: str) -> list["Tiling"]:
        return [
            Tiling(
                match["form"],
                warps=tuple(map(int, re.findall(r"\d+", match["warps"] or ""))),
                fallback=next(iter(Tiling.parse_all(match["fallback"] or "")), None),
                **{name: int(size) for name, size in re.findall(r"(\w+) = (\d+)", match["sizes"])},
            )
            for match in TILING.finditer(text)
        ]

    def __str__(self) -> str:
        names = ("tokens", "units", "depth", "stages", "split", "cluster", "fallback")
        fields = (f"{name} = {v}" for name in names if (v := getattr(self, name)) not in (1, None))
        form = f"{self.form} {list(self.warps)}" if self.warps else self.form
        return f"<{form}, {', '.join(fields)}>"


@dataclass(frozen=True)
class Schedule:
    tilings: tuple[Tiling, ...]
    up_to: float = math.inf

    @staticmethod
    def parse_all(text: str) -> list["Schedule"]:
        return [
            Schedule(tuple(Tiling.parse_all(tilings)), int(up_to) if up_to else math.inf)
            for up_to, tilings in SCHEDULE.findall(text)
        ]

    def with_tiling(self, projection: int, tiling: Tiling) -> "Schedule":
        return Schedule((*self.tilings[:projection], tiling, *self.tilings[projection + 1 :]))

    def __str__(self) -> str:
        """For any number of tokens."""
        return f"#glu.gpu_schedule<[{', '.join(map(str, self.tilings))}]>"


def vary_warps(tiling: Tiling) -> list[Tiling]:
    token_warps, unit_warps, feature_warps = tiling.warps
    narrow_warps = (token_warps, unit_warps // 2, 2 * feature_warps)
    return [
        replace(tiling, split=2 * tiling.split),
        replace(tiling, split=math.ceil(tiling.split / 2)),
        replace(tiling, units=2 * tiling.units),
        replace(tiling, depth=2 * tiling.depth),
        replace(tiling, stages=tiling.stages + 2),
        replace(tiling, warps=(token_warps, unit_warps, 2 * feature_warps)),
        replace(tiling, depth=tiling.depth // 2),
        replace(tiling, units=tiling.units // 2, warps=narrow_warps),
        replace(tiling, stages=tiling.stages - 1),
        replace(tiling, tokens=tiling.tokens // 2),
    ]


def vary_wgmma(tiling: Tiling, tokens: int, matrices: int) -> list[Tiling]:
    def distance(other: Tiling) -> float:
        return abs(math.log2(other.tokens * other.units / (tiling.tokens * tiling.units)))

    tiles = [
        replace(tiling, form=form, tokens=rows, units=columns // matrices, stages=WGMMA_STAGES)
        for form, rows, columns in WGMMA_TILES
        if rows <= tokens
    ]
    assert tiling.fallback
    return [
        replace(tiling, cluster=3 - tiling.cluster),
        replace(tiling, stages=3 * tiling.stages // 4),
        tiling.fallback,
        *sorted(tiles, key=distance),
    ]


def vary(tiling: Tiling, tokens: int, matrices: int, fits_tma: bool) -> list[Tiling]:
    """The most promising first. Many are invalid, which is for the verifier to say."""
    if not fits_tma:
        return vary_warps(tiling.fallback or tiling)
    if tiling.form != WARPS:
        return vary_wgmma(tiling, tokens, matrices)
    wgmma = Tiling("ping_pong", WGMMA_SIDE, WGMMA_SIDE, WGMMA_SIDE, WGMMA_STAGES, fallback=tiling)
    return [*([wgmma] if tokens > MMA_TOKENS else []), *vary_warps(tiling)]


def with_fewer_stages(tiling: Tiling) -> list[Tiling]:
    """What to try in turn, since a larger tile may not fit shared memory as often."""
    return [replace(tiling, stages=stages) for stages in range(tiling.stages, 1, -1)]
