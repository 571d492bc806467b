"""The case and trial inside a test's name, such as `test_refund[refund-001-2]`."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from evalpin.errors import EvalpinError
from evalpin.runs.importers.identity import (
    Row,
    apply_pattern,
    compile_pattern,
    count_from_zero,
    of_one_variant,
)
from evalpin.runs.importers.results import Options
from evalpin.runs.importers.values import quoted

_ESCAPE = re.compile(r"\\(x[0-9a-f]{2}|u[0-9a-f]{4}|U00(?:0[0-9a-f]|10)[0-9a-f]{4}|[\\nrt])")
_PROMPTFOO = re.compile(r"test \d+(?:: (.*))?", re.DOTALL)
_COUNT = r"(0|[1-9]\d{0,5})"
_TRIAL_AFTER = (re.compile(rf"(.+)-{_COUNT}", re.DOTALL), re.compile(rf"(.+)-{_COUNT}-{_COUNT}", re.DOTALL))
_TRIAL_BEFORE = re.compile(rf"{_COUNT}-(.+)", re.DOTALL)
_FIRST_UNNAMED = re.compile(r"(?:\A|-)(.*[^\d-])0(?:-|\Z)", re.DOTALL)
_PATTERN_HINT = r"say where the id is, as in --id-pattern '\[(?P<id>.+)-(?P<trial>\d+)\]'"
_LONGEST_NAME = 1000


@dataclass(slots=True)
class Test:
    row: Row
    group: str
    function: str = ""


def name_cases(tests: list[Test], options: Options, path: str, left_out: list[str]) -> list[Test]:
    """The tests of the chosen variant, each with its case, its function and any trial number."""
    pattern, known = compile_pattern(options), set(options.known_ids)
    homes = Counter(name for name, _ in {(test.row.name, test.group) for test in tests})
    named: list[Test] = []
    unknown: list[tuple[Test, str]] = []
    for test in tests:
        row, written = test.row, test.row.name or ""
        function, bracket, rest = written.partition("[")
        inner = rest[:-1] if bracket and rest.endswith("]") and " " not in function else None
        if numbered := _PROMPTFOO.fullmatch(written):
            # promptfoo numbers every repeat anew, and gives each prompt and provider its own class.
            test.function, row.variant, inner = "test", test.group, None
        else:
            test.function = f"{test.group}.{written if inner is None else function}".lstrip(".")
        if pattern:
            row.name = written if inner is None else _unescaped(written)
            if not apply_pattern(pattern, row):
                left_out.append(f"{row.where}: does not match --id-pattern")
                continue
            if inner is None:
                test.function = test.group or "test"
        elif numbered:
            row.result.case = numbered[1] or _refuse_position(row, written)
        elif inner is None:
            forms = (test.function, written, written.removeprefix("test_"))
            default = test.function if homes[written] > 1 else written
            row.result.case = next((form for form in forms if form in known), default)
        elif not _read_parameters(row, inner, known, written):
            unknown.append((test, row.result.case))
        named.append(test)
    if tests and not named:
        raise EvalpinError(
            f"{path}: --id-pattern fits no test, such as {quoted(tests[0].row.name)}", hint=_PATTERN_HINT
        )
    _check_unknown(unknown, known)
    rows = of_one_variant([test.row for test in named], options.variant, path)
    kept = set(map(id, rows))
    named = [test for test in named if id(test.row) in kept]
    functions: dict[str, list[Row]] = {}
    for test in named:
        functions.setdefault(test.function, []).append(test.row)
    for each in functions.values():
        count_from_zero(each)
    return named


def _unescaped(text: str) -> str:
    """pytest writes `é` as `\\xe9`."""
    return _ESCAPE.sub(lambda found: found[0].encode().decode("unicode_escape"), text)


def _readings(text: str) -> Iterator[tuple[str, int | None]]:
    yield text, None
    if found := _TRIAL_AFTER[0].fullmatch(text):
        yield found[1], int(found[2])
        # pytest-repeat ends a name with "trial-of".
        if (found := _TRIAL_AFTER[1].fullmatch(text)) and 1 <= int(found[2]) <= int(found[3]):
            yield found[1], int(found[2])
    if found := _TRIAL_BEFORE.fullmatch(text):
        yield found[2], int(found[1])


def _read_parameters(row: Row, inner: str, known: set[str], written: str) -> bool:
    """Whether the suite knows the case."""
    plain = _unescaped(inner)
    fits = {each for text in {inner, plain} for each in _readings(text) if each[0] in known}
    if written in known:
        fits = {(written, None)}
    if len(fits) > 1:
        ways = sorted(f"case {quoted(case)}" + f" trial {n}" * (n is not None) for case, n in fits)
        raise EvalpinError(f"{row.where}: the name can be read as {' or '.join(ways)}", hint=_PATTERN_HINT)
    row.result.case, row.number = next(iter(fits), (plain, None))
    return bool(fits)


def _check_unknown(unknown: list[tuple[Test, str]], known: set[str]) -> None:
    """Parameters that name no known case are an id as a whole, unless they look like something else."""
    names = {(test.function, text) for test, text in unknown}
    most = max((case.count("-") for case in known), default=0) + 1
    for test, text in unknown:
        if len(text) > _LONGEST_NAME:
            continue
        words = text.split("-")
        spans = ("-".join(words[i : i + n]) for n in range(most, 0, -1) for i in range(len(words) - n + 1))
        if inside := next((span for span in spans if span in known), None):
            raise EvalpinError(
                f"{test.row.where}: the name holds more than the case {quoted(inside)} and a trial",
                hint=_PATTERN_HINT + "; a group `variant` takes a prompt or provider",
            )
        # pytest calls objects `case0`, `case1`, and tells equal ids apart as `dup0`, `dup1`.
        if found := _FIRST_UNNAMED.search(text):
            second = f"{text[: found.end(1)]}1{text[found.end(1) + 1 :]}"
            if (test.function, second) in names and not found[1].endswith("."):
                _refuse_position(test.row, text)
        for place, word in enumerate(words if len(words) > 1 and not known else ()):
            if word in ("0", "1"):
                second = "-".join([*words[:place], str(int(word) + 1), *words[place + 1 :]])
                if (test.function, second) in names:
                    raise EvalpinError(
                        f"{test.row.where}: `{word}` in the name may be a trial or part of the id",
                        hint=_PATTERN_HINT,
                    )


def _refuse_position(row: Row, text: str) -> str:
    raise EvalpinError(
        f"{row.where}: {quoted(text)} is only a position, not a case id",
        hint="give each case its own id (in pytest, with `ids=`), or pick tests with --id-pattern",
    )
