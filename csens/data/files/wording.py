"""Phrases that the reader's notes and errors share."""

from collections.abc import Sequence

_LONGEST_QUOTE = 60


def quoted(text: str) -> str:
    return repr(text if len(text) <= _LONGEST_QUOTE else f"{text[:_LONGEST_QUOTE]}…")


def listed(items: Sequence[str] | Sequence[int], limit: int = 8) -> str:
    shown = ", ".join(
        quoted(item) if isinstance(item, str) else str(item) for item in items[:limit]
    )
    if len(items) > limit:
        return f"{shown} and {len(items) - limit:,} more"
    return shown


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
