"""CSV as spreadsheets save it."""

import csv
import io
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import islice
from typing import Any

from evalpin.errors import EvalpinError
from evalpin.files.text import MAX_BYTES, fold

_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 20


def parse_table(
    text: str, path: str, known: Collection[str], blanks: bool = False
) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row with its line, keyed by folded column names, without its empty cells unless `blanks`.

    The header is the row near the top that holds the most `known` names, whatever the separator.
    """
    csv.field_size_limit(MAX_BYTES)
    separator, skip = find_header(text, known)
    reader = cell_reader(text, separator, strict=True)
    line = 1
    try:
        header = [fold(cell) for cell in next(islice(reader, skip, None), [])]
        if twice := next((name for name, times in Counter(header).items() if name and times > 1), None):
            raise EvalpinError(
                f"{path}:{reader.line_num}: the column `{twice}` appears twice", hint="rename one of them"
            )
        named = dict.fromkeys(filter(None, header), "")
        line = reader.line_num + 1
        for cells in reader:
            filled = [(column, cell) for column, cell in enumerate(cells) if cell.strip()]
            if any(column >= len(header) or not header[column] for column, _ in filled):
                raise EvalpinError(
                    f"{path}:{line}: a cell stands under no column name",
                    hint=f"name the column, or quote text that holds `{separator}`",
                )
            if filled and len(cells) < len(named):
                raise EvalpinError(
                    f"{path}:{line}: the row has {len(cells)} of the header's {len(header)} cells",
                    hint=f"remove the row if it is a note; else end it with a `{separator}` per empty cell",
                )
            if filled and (len(filled) < len(named) or any(fold(c) != header[n] for n, c in filled)):
                row = {header[column]: cell for column, cell in filled}
                yield line, named | row if blanks else row
            line = reader.line_num + 1
    except csv.Error as error:
        raise EvalpinError(
            f"{path}:{line}: not valid CSV: {error}",
            hint='close the quote, and write a quote in a cell as ""',
        ) from None


def cell_reader(text: str, separator: str, strict: bool) -> Any:
    return csv.reader(io.StringIO(text), delimiter=separator, strict=strict, skipinitialspace=True)


def find_header(text: str, known: Collection[str]) -> tuple[str, int]:
    """The separator, and how many rows stand above the header."""
    best, found = (0, 0, 0), (",", 0)
    for separator in _SEPARATORS:
        rows = islice(cell_reader(text[: 1 << 16], separator, strict=False), _HEADER_WITHIN)
        for number, cells in enumerate(rows):
            names = {fold(cell) for cell in cells} - {""}
            matches = len(names.intersection(known))
            rank = (matches, -number, len(names)) if matches else (0, min(len(names), 2), -number)
            if rank > best:
                best, found = rank, (separator, number)
    return found
