"""Finding the cases in a file, in whatever shape it was written."""

from collections.abc import Iterator
from typing import Any

from evalpin.errors import EvalpinError
from evalpin.files.json_text import is_json_lines, parse_json, parse_lines
from evalpin.files.shapes import Trail
from evalpin.files.text import fold
from evalpin.suite.fields import Fields

# A line, or the way to a value in a YAML or JSON file, whose line is looked up only for a message.
Where = int | Trail
# Where the case is, its fields, the name that it stands under, and what stands beside its list.
Row = tuple[Where, Any, str | None, dict[str, Any]]
_MAX_VALUES = 5_000_000
_LIST_KEYS = ("cases", "tests", "evals", "test_cases", "eval_cases", "examples", "samples", "goldens")


def place(text: str, path: str, where: Where, trail: Trail = ()) -> str:
    """`path:line` of a case, or of the field at `trail` in it."""
    if isinstance(where, int):
        return f"{path}:{where}"
    from evalpin.files.yaml_text import line_of

    return f"{path}:{line_of(text, (*where, *trail))}"


def find_rows(text: str, path: str, fields: Fields) -> Iterator[Row]:
    # A parsed value takes far more memory than its text, so the file's size alone bounds little.
    if len(text) > _MAX_VALUES and sum(map(text.count, ",[{\n")) > _MAX_VALUES:
        raise EvalpinError(
            f"{path}: the file has over {_MAX_VALUES:,} lines, commas and brackets",
            hint="split it into smaller files",
        )
    suffix = path.rpartition(".")[2].lower()
    if suffix == "csv":
        from evalpin.files.tables import parse_table

        return ((line, row, None, {}) for line, row in parse_table(text, path, fields.columns))
    if suffix in ("yaml", "yml"):
        from evalpin.files.yaml_text import parse_yaml

        documents = parse_yaml(text, path)
    elif is_json_lines(text) or (suffix == "jsonl" and not text.lstrip().startswith("[")):
        return ((line, row, None, {}) for line, row in parse_lines(text, path))
    else:
        documents = [parse_json(text, path)] if text.strip() else []
    return (
        row
        for number, document in enumerate(documents)
        for row in _document_rows(document, (number,), text, path, fields)
    )


def _document_rows(document: Any, where: Trail, text: str, path: str, fields: Fields) -> Iterator[Row]:
    beside: dict[str, Any] = {}
    if isinstance(document, dict):
        document.pop("$schema", None)
        if fields.list_key not in document and fields.has(document, "input", "turns"):
            yield where, document, None, {}
            return
        key = _list_key(document, fields)
        if key is not None:
            beside = {name: value for name, value in document.items() if name != key}
            document, where = document[key], (*where, key)
        elif not all(
            isinstance(value, dict) and fields.has(value, "input", "turns") for value in document.values()
        ):
            if not fields.has(document, "id") or _lists(document, fields):
                raise EvalpinError(
                    f"{place(text, path, where)}: cannot tell where the cases are among the keys {', '.join(document)}",
                    hint='under [cases] in evals/evalpin.toml, set `list = "KEY"` for the key that holds them, '
                    'or `input = "KEY"` if the file is one case',
                )
            yield where, document, None, {}
            return
    if isinstance(document, dict):
        yield from (((*where, name), row, name, beside) for name, row in document.items())
    elif isinstance(document, list):
        yield from (((*where, at), row, None, beside) for at, row in enumerate(document) if row is not None)
    elif document is not None:
        yield where, document, None, beside


def _lists(document: dict[str, Any], fields: Fields) -> list[str]:
    return [
        key
        for key, value in document.items()
        if isinstance(value, list)
        and value
        and isinstance(value[0], dict)
        and fold(key) not in fields.columns
    ]


def _list_key(document: dict[str, Any], fields: Fields) -> str | None:
    if fields.list_key in document:
        return fields.list_key
    lists = _lists(document, fields)
    like_cases = [key for key in lists if fields.has(document[key][0], "input", "turns")]
    usual = [key for key in document if fold(key) in _LIST_KEYS]
    candidates = list(dict.fromkeys(usual + like_cases)) or ([] if fields.has(document, "id") else lists)
    return candidates[0] if len(candidates) == 1 else None
