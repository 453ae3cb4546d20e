"""The five data sets of the thesis. CREDITS.md beside this file names their makers."""

from pathlib import Path

NAMES = ("glass", "liver", "satimage", "vehicle", "wine")


def path_of(name: str) -> Path:
    return Path(__file__).with_name(f"{name}.csv")


def names_data(source: object) -> bool:
    """Whether this is a bundled name or could be a file, rather than a misspelt name."""
    if not isinstance(source, str) or not source:
        return False
    return source in NAMES or Path(source).suffix != "" or Path(source).exists()
