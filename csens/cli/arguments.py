"""Letting users type names as they are. Hydra's grammar refuses accents, brackets and much else."""

import difflib
import os
from collections.abc import Mapping, Sequence
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException

_NAMES = {
    "dataset",
    "target",
    "group",
    "time",
    "test",
    "model",
    "data",
    "output",
    "hydra.run.dir",
    "hydra.sweep.dir",
}
_SWEEPABLE_NAMES = {"dataset", "target", "group", "time", "test"}
_TEXT_LISTS = {f"read.{name}" for name in ("nominal", "numeric", "date", "drop", "keep", "missing")}
_TEXTS = {"read.sheet", "read.date_format", "read.separator"}


def quote_arguments(arguments: Sequence[str]) -> list[str]:
    sweeps = bool({"-m", "--multirun", "hydra.mode=MULTIRUN"} & set(arguments))
    # argparse takes overrides only as one unbroken run, so -m may not stand among them.
    ordered = sorted(arguments, key=lambda argument: argument not in ("-m", "--multirun"))
    if sweeps and any(argument.startswith("base=") and "," in argument for argument in arguments):
        # Hydra refuses base.hidden in the jobs whose base has none, unless told to add it.
        ordered = ["++" * argument.startswith("base.") + argument for argument in ordered]
    return [_quote_argument(argument, sweeps) for argument in ordered]


def unknown_option(name: str, known: Mapping[str, Any]) -> str:
    group, _, leaf = name.rpartition(".")
    section = known.get(group)
    prefix, names = (
        (f"{group}.", list(section)) if isinstance(section, Mapping) else ("", list(known))
    )
    if prefix and leaf in names:
        return f"{name} is not an option of this {group}; `{group}=… --help` lists those that are."
    for group, section in known.items():
        if isinstance(section, Mapping) and name in section:
            return f"Unknown option {name}. Did you mean {group}.{name}?"
    close = difflib.get_close_matches(leaf if prefix else name, names, n=1)
    hint = f" Did you mean {prefix}{close[0]}?" if close else ""
    return f"Unknown option {name}.{hint} Options: {', '.join(prefix + n for n in names)}."


def _quote_argument(argument: str, sweeps: bool) -> str:
    key, _, value = argument.partition("=")
    is_quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "'\""
    if is_quoted or value in ("", "null"):
        return argument
    if key in _NAMES and not (key.startswith("hydra.") and "${" in value):
        several = sweeps and key in _SWEEPABLE_NAMES and not os.path.isfile(value)  # noqa: PTH113
        return f"{key}={_quoted(value.split(',') if several else [value])}"
    if key in _TEXT_LISTS and not (set(value) & set("'\"") and _parses(argument)):
        is_list = value[0] + value[-1] == "[]"
        items = [item.strip() for item in value[1:-1].split(",")] if is_list else [value]
        return f"{key}=[{_quoted([item for item in items if item])}]"
    if key in _TEXTS and not _parses(argument):
        return f"{key}={_quoted([value])}"
    return argument


def _quoted(texts: Sequence[str]) -> str:
    escaped = (text.replace("${", r"\${") for text in texts)
    return ",".join(QuotedString(text, Quote.single).with_quotes() for text in escaped)


def _parses(argument: str) -> bool:
    try:
        OverridesParser.create().parse_overrides([argument])
    except HydraException:
        return False
    return True
