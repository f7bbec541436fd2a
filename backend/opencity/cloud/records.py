"""JSON values turned into dataclasses, and checked against their annotations on the way."""

from contextlib import suppress
from dataclasses import MISSING, fields, is_dataclass
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin


class MismatchError(Exception):
    """A stored value is absent or of the wrong kind."""


def from_json(kind: Any, value: Any, name: str) -> Any:
    """Return `value` as the type `kind`. `name` says in a message which value it is."""
    origin = get_origin(kind)
    members = get_args(kind)
    if origin in (Union, UnionType):
        for member in members:
            with suppress(MismatchError):
                return from_json(member, value, name)
    elif origin is Literal:
        if value in members:
            return value
    elif origin in (list, tuple):
        if isinstance(value, list):
            return origin(from_json(members[0], item, name) for item in value)
    elif is_dataclass(kind):
        if isinstance(value, dict):
            return _record(kind, value, name)
    elif isinstance(value, int | float if kind in (bool, float) else origin or kind):
        return value
    raise MismatchError(f"{name} is {value!r:.40}")


def _record(kind: Any, value: dict[str, Any], name: str) -> Any:
    known = {field.name: field for field in fields(kind)}
    required = {key for key, field in known.items() if field.default is field.default_factory is MISSING}
    if lacking := required - value.keys():
        raise MismatchError(f"{name} lacks {min(lacking)}")
    if unknown := value.keys() - known.keys():
        raise MismatchError(f"{name} has the unknown key {min(unknown)!r:.40}")
    return kind(**{key: from_json(known[key].type, item, key) for key, item in value.items()})
