"""Parsers for the values of command-line flags."""

import argparse
import math
import re
from collections.abc import Callable, Mapping
from typing import TypeVar

from .suite import MixtureShape, Shape

T = TypeVar("T")


def list_of(parse: Callable[[str], T]) -> Callable[[str], tuple[T, ...]]:
    return lambda text: tuple(dict.fromkeys(map(parse, text.split(","))))


def one_of(choices: Mapping[str, T]) -> Callable[[str], T]:
    def parse(text: str) -> T:
        if text not in choices:
            raise argparse.ArgumentTypeError(f"'{text}' is not one of {', '.join(choices)}")
        return choices[text]

    return parse


def count(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"'{text}' is not a positive integer")
    return int(text)


def shape(text: str) -> Shape:
    if text.count("x") != 1:
        raise argparse.ArgumentTypeError(f"'{text}' is not WIDTHxHIDDEN, such as 2048x8192")
    width, hidden = map(count, text.split("x"))
    return width, hidden


def block_shape(text: str) -> Shape | MixtureShape:
    sizes, is_mixture, mixture = text.partition(":")
    if not is_mixture:
        return shape(text)
    if not re.fullmatch(r"\d+of\d+", mixture):
        raise argparse.ArgumentTypeError(f"'{mixture}' is not CHOICESofEXPERTS, such as 8of128")
    choices, experts = map(count, mixture.split("of"))
    if not choices <= experts > 1:
        raise argparse.ArgumentTypeError(f"a mixture cannot choose {choices} of {experts} experts")
    return (*shape(sizes), experts, choices)


def positive(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"'{text}' is not a positive number")
    return float(text)
