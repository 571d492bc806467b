"""A file's shape is a TypedDict, checked by pydantic's engine.

Importing pydantic's model layer costs more than all of `evalpin lock`, so shapes go to pydantic-core directly.
`Annotated[int, limits(ge=1)]` passes constraints on. Values stay plain, which lets the cache hold them.
"""

from collections.abc import Callable, Collection
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NotRequired, Required, TypeVar, Union, cast, get_args, get_origin

from evalpin.errors import EvalpinError


def limits(**constraints: object) -> tuple[tuple[str, object], ...]:
    """pydantic-core's constraints, hashable so that the annotated type can stand in a union."""
    return tuple(constraints.items())


T = TypeVar("T")
Trail = tuple[str | int, ...]
Count = Annotated[int, limits(ge=0)]
Positive = Annotated[int, limits(ge=1)]
Share = Annotated[float, limits(ge=0, le=1)]
Seconds = Annotated[float, limits(gt=0, le=1e6)]
Digest = Annotated[str, limits(pattern="^[0-9a-f]{64}$")]
Words = Annotated[list[str], limits(min_length=1)]

_SCALARS = {str: "str", int: "int", float: "float", bool: "bool", NoneType: "none"}
# Marks a union's branch in an error's trail.
_BRANCH = "\0"
_HINTS = {
    "list_type": 'write it in brackets, as in ["one", "two"]',
    "string_type": "write it as text in quotes",
}


def core_schema(shape: Any) -> Any:
    origin, arguments = get_origin(shape), get_args(shape)
    if origin is Annotated:
        return core_schema(arguments[0]) | dict(arguments[1])
    if origin in (Required, NotRequired):
        return core_schema(arguments[0])
    if origin in (Union, UnionType):
        return {"type": "union", "choices": [(core_schema(choice), _BRANCH) for choice in arguments]}
    if origin is Literal:
        return {"type": "literal", "expected": list(arguments)}
    if origin is list:
        return {"type": "list", "items_schema": core_schema(arguments[0])}
    if origin is dict:
        return {"type": "dict", "keys_schema": {"type": "str"}, "values_schema": core_schema(arguments[1])}
    if shape is Any:
        return {"type": "any"}
    if shape in _SCALARS:
        return {"type": _SCALARS[shape]}
    fields = {
        name: {
            "type": "typed-dict-field",
            "schema": core_schema(of),
            "required": name in shape.__required_keys__,
        }
        for name, of in shape.__annotations__.items()
    }
    return {"type": "typed-dict", "fields": fields, "extra_behavior": "forbid"}


@cache
def _validator(shape: Any) -> Any:
    from pydantic_core import SchemaValidator

    return SchemaValidator(core_schema(shape))


def check(shape: type[T], value: object, where: Callable[[Trail], str]) -> T:
    """`value` as `shape`, or an error at `where(trail)`, the file and line of the fault."""
    try:
        return cast(T, _validator(cast(Any, shape)).validate_python(value, strict=True))
    except ValueError as error:
        # A misspelt key also shows as a missing one; of a union's branches, the deepest got furthest.
        fault = max(cast(Any, error).errors(), key=lambda e: (e["type"] == "extra_forbidden", len(e["loc"])))
    trail = tuple(step for step in fault["loc"] if step != _BRANCH)
    name = ".".join(map(str, trail))
    if fault["type"] == "extra_forbidden":
        known = _fields_at(core_schema(shape), trail[:-1])
        raise EvalpinError(f"{where(trail)}: `{name}` is not a known key", hint=suggest(trail[-1], known))
    if fault["type"] == "missing":
        raise EvalpinError(f"{where(trail)}: `{name}` is missing", hint="add it")
    cause = fault["msg"].removeprefix("Input ").replace("a valid dictionary", "a mapping")
    raise EvalpinError(
        f"{where(trail)}: `{name or 'the file'}` {cause[0].lower()}{cause[1:]}",
        hint=_HINTS.get(fault["type"], "correct the value"),
    )


def _fields_at(schema: Any, trail: Trail) -> list[str]:
    if schema["type"] == "union":
        return [name for choice, _ in schema["choices"] for name in _fields_at(choice, trail)]
    fields = schema.get("fields", {})
    if not trail:
        return list(fields)
    inner = (
        fields.get(trail[0], {}).get("schema") or schema.get("items_schema") or schema.get("values_schema")
    )
    return _fields_at(inner, trail[1:]) if inner else []


def suggest(word: str, known: Collection[str]) -> str:
    """A hint for a name that is not among `known`."""
    from difflib import get_close_matches

    if close := get_close_matches(word.lower(), known, n=1):
        return f"did you mean `{close[0]}`?"
    names = sorted(known)
    return "choose from " + ", ".join(names[:20]) + ", ..." * (len(names) > 20) if names else "there are none"


def check_format(value: object, newest: int, path: str) -> None:
    """Refuse a stored file that a later release wrote."""
    found = value.get("format") if isinstance(value, dict) else None
    if isinstance(found, int) and found > newest:
        raise EvalpinError(
            f"{path}:1: format {found} is newer than this evalpin reads ({newest})", hint="upgrade evalpin"
        )


def json_schema(shape: Any) -> dict[str, Any]:
    from pydantic.json_schema import GenerateJsonSchema

    generator = GenerateJsonSchema()
    return {"$schema": generator.schema_dialect, "title": shape.__name__} | generator.generate(
        core_schema(shape)
    )
