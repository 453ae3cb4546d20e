"""Splitting CSV and its relatives into cells."""

import contextlib
import csv
import io
import re
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from csens.data.files.layout import Grid
from csens.data.options import ReadOptions
from csens.errors import InputError

_BLANKS = " "
# A comma comes last because it is also a decimal mark: it only wins by splitting better.
_PUNCTUATION = ("\t", ";", "|", ",")
_BARE_NUMBER = re.compile(r"[-+]?(\d*[.,])?\d+([eE][-+]?\d+)?")
_SAMPLE_LINES = 50
_MOST_LINES_IN_A_CELL = 1000
# Only a quote that starts a cell opens one, and not the one in 5" disk.
_QUOTED_CELL = re.compile(r'"(?<![^\n\t,;| ]")(?:[^"]++|"")*+(?P<end>"?)')
_BLOCK_BYTES = 1 << 24  # Arrow needs a whole row within one block.
_ORANGE_TYPE = "(c|d|continuous|discrete)"
_ORANGE_ROLE = r"(class|meta|ignore|weight|[cmiw]|\w+=\S+)?"
_FOREIGN_FORMATS = {
    "a KEEL or ARFF file": r"(?i)(%.*\n)*\s*@relation\s",
    "a libsvm file": r"(#.*\n)*([-+]?[\d.]+( +\d+:[-+.\deE]+)+ *\n){3}",
    "an Orange table": (
        rf".*\n(?=.*\t)(.*\t)?{_ORANGE_TYPE}(\t.*)?\n(?![cmiw](\t[cmiw])*\n)"
        rf"{_ORANGE_ROLE}(\t{_ORANGE_ROLE})*\n"
    ),
}


class _Split(NamedTuple):
    """How well a separator splits the first lines."""

    regular_share: float
    numbers: int
    width: int
    separator: str


def read_text(path: Path, options: ReadOptions) -> str:
    with _opened(path, options) as file:
        return file.read().removeprefix("\ufeff")


def read_delimited(path: Path, options: ReadOptions) -> Grid:
    return _as_grid(read_text(path, options), path, options)


def read_delimited_batches(
    path: Path, options: ReadOptions, size: int
) -> Iterator[tuple[Grid, int, bool]]:
    """Yield each batch, the number of its first new row, and whether it is the last.

    Every batch starts with the file's own first lines, so the same table is found in each.
    """
    with _opened(path, options) as file:
        lines = (_completed(line, file) for line in file)
        head = "".join(islice(lines, (options.skip or 0) + 4 * _SAMPLE_LINES)).removeprefix(
            "\ufeff"
        )
        text, n_before, first = _completed(file.read(size), file), 0, 0
        while True:
            following = _completed(file.read(size), file)
            if is_last := len(following) < size:  # Notes below the table then stay together.
                text += following
            grid = _as_grid(head + text, path, options, head.count("\n"), n_before)
            yield grid, first, is_last
            if is_last:
                return
            n_before += text.count("\n")
            text, first = following, head.count("\n") + n_before + 1


@contextlib.contextmanager
def _opened(path: Path, options: ReadOptions) -> Iterator[TextIO]:
    encoding = options.encoding or "utf-8"
    try:
        with path.open(encoding=encoding) as file:
            yield file
    except UnicodeError:
        raise InputError(
            f"{path.name} is not {encoding} text. Save it as UTF-8, or name its encoding: "
            "read.encoding=cp1252 for Excel's plain CSV, read.encoding=utf-16 for Unicode text."
        ) from None


def _completed(text: str, file: TextIO) -> str:
    """Read on to the end of a row, or give up on a quote that never closes."""
    parts, open_cell = [text], ""
    for _ in range(_MOST_LINES_IN_A_CELL):
        if parts[-1][-1:] not in "\n":
            parts[-1] += file.readline()
        rest = open_cell + parts[-1]
        last = deque(_QUOTED_CELL.finditer(rest) if '"' in rest else (), maxlen=1)
        if not last or last[0]["end"]:
            break
        open_cell = last[0][0]
        parts.append(file.readline())
    return "".join(parts)


def _as_grid(text: str, path: Path, options: ReadOptions, n_head: int = 0, n_cut: int = 0) -> Grid:
    """`n_cut` lines of the file are missing after the first `n_head`."""

    def in_file(number: Any) -> Any:
        return number + n_cut * (number > n_head)

    content = text.encode()
    skip = options.skip or 0
    head = "".join(islice(_lines(content), _SAMPLE_LINES))
    for name, pattern in _FOREIGN_FORMATS.items() if options.skip is None else ():
        if re.match(pattern, head):
            raise InputError(
                f"{path.name} is {name}. Save it as CSV with one header row, or .arff."
            )
    sample = list(islice(filter(str.strip, islice(_lines(content), skip, None)), _SAMPLE_LINES))
    csv.field_size_limit(max(csv.field_size_limit(), _BLOCK_BYTES))
    split = _try_split(sample, options.separator) if options.separator else _best_split(sample)
    if split.separator == _BLANKS or not sample or _has_awkward_quotes(content):
        grid = Grid.from_rows(_records(content, split, path.name, in_file))
    else:
        grid = _split_with_arrow(content, split)
    return replace(grid, rows=in_file(grid.rows), separator=split.separator)


def _lines(content: bytes) -> Iterator[str]:
    return map(bytes.decode, io.BytesIO(content))


def _split_lines(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    if separator == _BLANKS:
        lines = (line.strip().replace("\t", _BLANKS) + "\n" for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _best_split(sample: list[str]) -> _Split:
    splits = (_try_split(sample, separator) for separator in _PUNCTUATION)
    best = max(splits, key=lambda split: (split.regular_share, split.numbers))
    blanks = _try_split(sample, _BLANKS)
    # Any text has blanks, so they must do clearly better than punctuation.
    is_better = best.regular_share < 0.5 or blanks.numbers > best.numbers
    return blanks if is_better and blanks.regular_share >= max(best.regular_share, 0.5) else best


def _try_split(sample: list[str], separator: str) -> _Split:
    # Line by line, so that one open quote cannot swallow the sample.
    rows = [next(_split_lines([line], separator)) for line in sample if separator in line]
    rows = [row for row in rows if len(row) > 1]
    if not rows:
        return _Split(0, 0, 1, separator)
    [(width, count)] = Counter(map(len, rows)).most_common(1)
    cells = [cell.strip() for row in rows[-3:] for cell in row]
    numbers = sum(_BARE_NUMBER.fullmatch(cell) is not None for cell in cells)
    return _Split(count / len(sample), numbers, width, separator)


def _has_awkward_quotes(content: bytes) -> bool:
    """Arrow misses a quote after a blank, and loses count of lines that end inside quotes."""
    if b'"' not in content:
        return False
    return b' "' in content or any(line.count(b'"') % 2 for line in io.BytesIO(content))


def _records(
    content: bytes, split: _Split, file: str, in_file: Callable[[int], int]
) -> Iterator[tuple[int, list[str]]]:
    """Yield each row with the number of its first line."""
    lines: list[str] = []

    def remembered() -> Iterator[str]:
        for line in _lines(content):
            lines.append(line)
            yield line

    number = 1
    for row in _split_lines(remembered(), split.separator):
        # A cell may span lines, but not lines that are whole rows by themselves.
        if len(lines) > 1 and all(
            line.count(split.separator) >= split.width - 1 > 0 for line in lines[:2]
        ):
            raise InputError(
                f'{file}, row {in_file(number)}: a quote (") opens and does not close.'
            )
        yield number, row
        number += len(lines)
        lines.clear()


def _split_with_arrow(content: bytes, split: _Split) -> Grid:
    odd_lines: dict[int, str] = {}

    def set_aside(row: arrow_csv.InvalidRow) -> str:
        odd_lines[row.number] = row.text
        return "skip"

    names = list(map(str, range(split.width)))

    def parse(handler: Callable[[arrow_csv.InvalidRow], str] | None) -> pa.Table:
        # Arrow numbers the odd lines only when it works on one thread.
        use_threads = handler is None and len(content) > _BLOCK_BYTES
        return arrow_csv.read_csv(
            pa.BufferReader(content),
            arrow_csv.ReadOptions(
                use_threads=use_threads, block_size=_BLOCK_BYTES, column_names=names
            ),
            arrow_csv.ParseOptions(
                delimiter=split.separator, ignore_empty_lines=False, invalid_row_handler=handler
            ),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()), check_utf8=False
            ),
        )

    try:
        cells = parse(None)
    except pa.ArrowInvalid:
        cells = parse(set_aside)
    rows = np.arange(1, len(cells) + len(odd_lines) + 1)
    widths = np.full(len(rows), split.width)
    if odd_lines:  # Titles and ragged rows go back in their places, for the layout to judge.
        odd_rows = _split_lines(odd_lines.values(), split.separator)
        odd = Grid.from_rows(zip(odd_lines, odd_rows, strict=True))
        widths[odd.rows - 1] = odd.widths
        order = np.argsort(np.concatenate([np.delete(rows, odd.rows - 1), odd.rows]))
        cells = pa.concat_tables([cells, odd.cells], promote_options="default").take(order)
    return Grid(cells, rows, widths)
