"""Rewrite the tables in docs/results from the measurements in docs/results/data.

A page asks for a table with a comment, such as `<!-- speed.csv: mlp -->`, on the line before it.
"""

import re
from pathlib import Path

import pandas as pd

from scripts import switching
from scripts.accuracy import large, report
from scripts.benchmark.suites import table

RESULTS = Path(__file__).parents[1] / "docs/results"
_DATA = RESULTS / "data"
_TABLE = re.compile(r"^(<!-- (\S+): (\w+) -->\n)\n(\|.*\n)*", re.MULTILINE)


def _speed(path: Path) -> dict[str, str]:
    return {name: table(name, own) for name, own in pd.read_csv(path).groupby("suite")}


_SOURCES = {
    "speed.csv": _speed,
    "speed-h100.csv": _speed,
    "accuracy-small.csv": lambda path: report.tables(pd.read_csv(path)),
    "accuracy-large.csv": lambda path: large.reports(pd.read_csv(path), _DATA / large.PUBLISHED),
    "switching.csv": lambda path: switching.tables(switching.read_errors(path)),
}


def pages() -> dict[Path, str]:
    """Each page as it should be."""
    tables = {name: read(_DATA / name) for name, read in _SOURCES.items()}
    return {
        page: _TABLE.sub(lambda m: f"{m[1]}\n{tables[m[2]][m[3]]}\n", page.read_text("utf-8"))
        for page in sorted(RESULTS.glob("*.md"))
    }


if __name__ == "__main__":
    for page, text in pages().items():
        page.write_text(text, "utf-8")
