"""Flat rows (labels, verdicts, plain results), as JSON Lines, a JSON list or CSV, told apart by content."""

import re
from collections.abc import Collection, Iterator
from functools import lru_cache
from typing import Any

from evalpin.errors import EvalpinError
from evalpin.files.json_text import parse_json, parse_lines
from evalpin.files.tables import parse_table
from evalpin.files.text import fold

# Such a file is faulty JSON Lines, and a message about CSV would mislead.
_NOTE_ABOVE_JSON = re.compile(r'\s*(```|#|//).*\n\s*\{"')


def parse_rows(
    text: str, path: str, known: Collection[str], blanks: bool = False
) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each row with its line (in a JSON list, its position), keyed by folded field names.

    Empty CSV cells are left out, unless `blanks` asks for them.
    """
    start = "{" if _NOTE_ABOVE_JSON.match(text) else text.lstrip()[:1]
    if start not in ("{", "["):
        yield from parse_table(text, path, known, blanks)
        return
    fold_once = lru_cache(fold)
    for line, row in parse_lines(text, path) if start == "{" else enumerate(parse_json(text, path), 1):
        if not isinstance(row, dict):
            raise EvalpinError(f"{path}:{line}: a row must be an object", hint="write one {...} a line")
        folded = {fold_once(name): value for name, value in row.items()}
        if len(folded) < len(row):
            raise EvalpinError(
                f"{path}:{line}: two fields differ only in letter case", hint="remove one of them"
            )
        yield line, folded
