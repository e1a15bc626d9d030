"""A model's JSON files, read as data. Families spell one fact in several ways, so every look-up takes several keys."""

from __future__ import annotations

import json
import math
from typing import Any, Mapping

from envcheck.formats.encoding import decode_text
from envcheck.model.errors import InputError
from envcheck.model.text import say

LFS_POINTER = b"version https://git-lfs"
# Above any real size or count, and small enough that products of them stay within a float.
_LARGEST = 10**9


def parse_object(content: bytes, where: str) -> dict[str, Any]:
    if content.startswith(LFS_POINTER):
        raise InputError(say("fit.input.pointer", where=where))
    try:
        document = json.loads(decode_text(content))
    except (ValueError, RecursionError) as error:
        raise InputError(say("fit.input.bad-json", where=where, cause=str(error)[:200])) from None
    if not isinstance(document, dict):
        raise InputError(say("input.wrong-type", where=where, expected="{...}", found=repr(document)[:60]))
    return document


class Config:
    """Typed look-ups. The first key that is present and not null counts, and a wrong type is an InputError."""

    def __init__(self, values: Mapping[str, Any], where: str) -> None:
        self.values, self.where = values, where

    def has(self, *keys: str) -> bool:
        return self._first(keys) is not None

    def _first(self, keys: tuple[str, ...]) -> str | None:
        return next((key for key in keys if self.values.get(key) is not None), None)

    def _wrong(self, key: str, expected: object) -> InputError:
        found = repr(self.values[key])[:60]
        return InputError(say("input.wrong-type", where=f"{self.where}: {key}", expected=expected, found=found))

    def _typed(self, keys: tuple[str, ...], kind: type, expected: str, default: Any) -> Any:
        key = self._first(keys)
        if key is not None and not isinstance(self.values[key], kind):
            raise self._wrong(key, expected)
        return default if key is None else self.values[key]

    def number(self, *keys: str, default: float = 0) -> float:
        key = self._first(keys)
        if key is None:
            return default
        value = self.values[key]
        if type(value) not in (int, float) or abs(value) > _LARGEST or not math.isfinite(value):
            raise self._wrong(key, say("fit.input.a-number"))
        return float(value)

    def count(self, *keys: str, default: int = 0) -> int:
        """A size that may be absent. Zero and -1, which configs use for "none", read as absent."""
        value = self.number(*keys)
        if value != int(value) or value < -1:
            raise self._wrong(self._first(keys) or "", say("fit.input.a-count"))
        return int(value) if value > 0 else default

    def required(self, *keys: str) -> int:
        key = self._first(keys)
        if key is None:
            raise InputError(say("input.missing-key", where=self.where, name=keys[0]))
        if not self.count(key):
            raise self._wrong(key, say("fit.input.a-count"))
        return self.count(key)

    def flag(self, key: str, default: bool = False) -> bool:
        return bool(self._typed((key,), int, "true | false", default))

    def text(self, *keys: str) -> str:
        return str(self._typed(keys, str, '"..."', ""))

    def items(self, *keys: str) -> list[Any]:
        return list(self._typed(keys, list, "[...]", ()))

    def table(self, *keys: str) -> Config:
        return Config(self._typed(keys, dict, "{...}", {}), f"{self.where}: {self._first(keys) or keys[0]}")

    def over(self, defaults: Mapping[str, Any]) -> Config:
        return Config({**defaults, **self.values}, self.where)
