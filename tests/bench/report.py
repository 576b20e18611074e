"""Figures, their targets, and the tables that show them."""

from __future__ import annotations

import dataclasses
import sys

MB = 1e6
KB = 1e3


@dataclasses.dataclass
class Figure:
    name: str
    value: float
    unit: str
    samples: list = dataclasses.field(default_factory=list)  # the same figure from each round
    at_most: float | None = None
    at_least: float | None = None
    below: float | None = None
    halves: tuple = ()  # the same figure from the odd rounds alone, and from the even ones

    def cells(self):
        target = verdict = spread = ""
        if self.at_most is not None:
            target, verdict = f"≤ {self.at_most:.3g}", self.value <= self.at_most
        if self.at_least is not None:
            target, verdict = f"≥ {self.at_least:g}", self.value >= self.at_least
        if self.below is not None:
            target, verdict = f"< {self.below:g}", self.value < self.below
        if len(self.samples) > 1:
            spread = f"{min(self.samples):.2f} to {max(self.samples):.2f}"
        verdict = {True: "met", False: "MISSED", "": ""}[verdict]
        halves = ", ".join(f"{half:.2f}" for half in self.halves)
        value = f"{self.value:,.3f}"
        return [f"{self.name}, {self.unit}", value, spread, halves, target, verdict]


def print_table(title, header, rows):
    """In Markdown, to be read in a terminal or pasted into the docs."""
    widths = [max(3, *map(len, column)) for column in zip(header, *rows)]
    rule = ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])]
    print(f"\n{title}\n")
    for first, *rest in (header, rule, *rows):
        cells = [first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]
        print(f"| {' | '.join(cells)} |")
    print(flush=True)


def print_figures(title, figures):
    header = ["figure", "measured", "range over rounds", "odd, even rounds", "target", ""]
    if figures:
        print_table(title, header, [figure.cells() for figure in figures])


def progress(text):
    print(f"==> {text}", file=sys.stderr, flush=True)
