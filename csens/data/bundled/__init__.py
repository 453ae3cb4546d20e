"""The five data sets of the thesis. CREDITS.md beside this file names their makers."""

from pathlib import Path

NAMES = ("glass", "liver", "satimage", "vehicle", "wine")


def path_of(name: str) -> Path:
    return Path(__file__).with_name(f"{name}.csv")
