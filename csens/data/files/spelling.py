"""When two pieces of text are the same word."""

import re
import unicodedata

FORMULA_STARTS = "=+-@"
_ZERO_WIDTH = "\x00\u200b\ufeff"
PADDING = _ZERO_WIDTH + "".join(filter(str.isspace, map(chr, range(ord("\u3000") + 1))))

_INVISIBLE = re.compile(f"[{_ZERO_WIDTH}]")
# The apostrophe that keeps a spreadsheet from running text as a formula.
_FORMULA_GUARD = re.compile(f"^'(?=[{re.escape(FORMULA_STARTS)}])")


def tidy(text: str) -> str:
    """Remove the differences that a user cannot see."""
    visible = _INVISIBLE.sub("", unicodedata.normalize("NFC", text))
    return _FORMULA_GUARD.sub("", " ".join(visible.split()))


def folded(text: str) -> str:
    """Also remove those that are usually slips: letter case, letter width and a full stop."""
    return unicodedata.normalize("NFKC", tidy(text)).casefold().removesuffix(".")
