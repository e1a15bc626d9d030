"""Typed records to and from the plain data of JSON and TOML.

Records are NamedTuples whose annotations can be evaluated on Python 3.8, so their modules use `typing.Tuple` and
`Optional`, and do without `from __future__ import annotations`.
"""

from __future__ import annotations

import collections.abc
import functools
import typing
from typing import Any, Callable, Literal, Mapping, TypeVar, Union

from envcheck.model.errors import InputError
from envcheck.model.text import say

T = TypeVar("T")
Decoder = Callable[[Any, str], Any]


def encode(value: Any) -> Any:
    """Plain data for a record. Fields that hold their default are left out."""
    if hasattr(value, "_fields"):
        defaults = value._field_defaults
        return {
            name: encode(item)
            for name, item in zip(value._fields, value)
            if name not in defaults or item != defaults[name]
        }
    if isinstance(value, (tuple, list)):
        return [encode(item) for item in value]
    if isinstance(value, Mapping):
        return {key: encode(item) for key, item in value.items()}
    return value


def decode(record: type[T], data: Any, where: str, *, allow_unknown_keys: bool = False) -> T:
    """Build a record, checking every type. `where` starts the path that an InputError names."""
    result: T = _decoder(typing.cast(Any, record), allow_unknown_keys)(data, where)
    return result


def _wrong_type(expected: object, data: Any, where: str) -> InputError:
    return InputError(say("input.wrong-type", where=where, expected=expected, found=repr(data)[:60]))


@functools.lru_cache(maxsize=None)
def _decoder(annotation: Any, lenient: bool) -> Decoder:
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if annotation is Any:
        return lambda data, where: data
    if origin is Literal:
        return _literal(arguments)
    if origin is Union:
        return _union([_decoder(argument, lenient) for argument in arguments])
    if origin is tuple:
        return _tuple(arguments, lenient)
    if origin in (dict, collections.abc.Mapping):
        return _mapping(_decoder(arguments[1], lenient))
    if hasattr(annotation, "_fields"):
        return _record(annotation, lenient)
    return _scalar(annotation)


def _scalar(kind: type) -> Decoder:
    accepted = (int, float) if kind is float else (kind,)

    def scalar(data: Any, where: str) -> Any:
        if type(data) not in accepted:
            raise _wrong_type(kind.__name__, data, where)
        return data

    return scalar


def _literal(choices: tuple[Any, ...]) -> Decoder:
    def literal(data: Any, where: str) -> Any:
        if data not in choices:
            raise _wrong_type(" | ".join(map(repr, choices)), data, where)
        return data

    return literal


def _union(members: list[Decoder]) -> Decoder:
    def union(data: Any, where: str) -> Any:
        errors = []
        for member in members:
            try:
                return member(data, where)
            except InputError as error:
                errors.append(error)
        raise errors[0]

    return union


def _tuple(arguments: tuple[Any, ...], lenient: bool) -> Decoder:
    any_length = arguments[-1] is Ellipsis
    members = [_decoder(argument, lenient) for argument in arguments if argument is not Ellipsis]

    def sequence(data: Any, where: str) -> Any:
        if not isinstance(data, list) or not (any_length or len(data) == len(members)):
            raise _wrong_type("[...]", data, where)
        return tuple(members[0 if any_length else n](item, f"{where}[{n}]") for n, item in enumerate(data))

    return sequence


def _mapping(member: Decoder) -> Decoder:
    def mapping(data: Any, where: str) -> Any:
        if not isinstance(data, dict):
            raise _wrong_type("{...}", data, where)
        return {key: member(item, f"{where}.{key}") for key, item in data.items()}

    return mapping


def _record(kind: Any, lenient: bool) -> Decoder:
    annotations = typing.get_type_hints(kind)
    required = [name for name in kind._fields if name not in kind._field_defaults]

    def record(data: Any, where: str) -> Any:
        if not isinstance(data, dict):
            raise _wrong_type("{...}", data, where)
        fields = {}
        for key, item in data.items():
            if key in annotations:
                fields[key] = _decoder(annotations[key], lenient)(item, f"{where}.{key}")
            elif not lenient:
                raise InputError(say("input.unknown-key", where=where, name=key, known=kind._fields))
        for name in required:
            if name not in fields:
                raise InputError(say("input.missing-key", where=where, name=name))
        return kind(**fields)

    return record
