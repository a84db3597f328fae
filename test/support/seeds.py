"""The command line of a property test."""

import argparse
import sys


def try_seeds(description, check, **switches):
    """Exits with whether `check(seed, gpu=...)` holds. `switches` adds flags, with their help."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=100, help="how many seeds to try")
    for name, text in {"gpu": "use the targets sm_80 and sm_90a", **switches}.items():
        parser.add_argument(f"--{name}", action="store_true", help=text)
    options = vars(parser.parse_args())
    first, count = options.pop("first"), options.pop("count")
    held = sum(check(first + i, **options) for i in range(count))
    print(f"{held} of {count} cases hold")
    sys.exit(held != count)
