"""Messages that have no language yet."""

from typing import Any, Mapping, NamedTuple, Optional, Sequence, Tuple, Union


class Prose(NamedTuple):
    """A template in both languages, for matrix rows, which carry their own words."""

    en: str
    zh: str = ""


class Text(NamedTuple):
    """A locale key, `<file>.<name>`, with the values for its `{placeholders}`.

    A value is a string, a number, another Text, or a tuple of those, which is written as a list.
    """

    key: str
    values: Mapping[str, Any] = {}
    prose: Optional[Prose] = None

    def __hash__(self) -> int:
        """Without the values, which are a dict, so that a remedy that holds a Text can be in a set."""
        return hash((self.key, self.prose))

    def with_values(self, **values: object) -> "Text":
        return self._replace(values={**self.values, **values})


# A plain string is quoted as it stands: a path, a symbol, a line of a log.
Message = Union[Text, str]


def say(key: str, /, **values: object) -> Text:
    return Text(key, values)


def inline(prose: Prose, /, **values: object) -> Text:
    return Text("", values, prose)


def first_few(items: Sequence[Message], count: int, rest: str = "report.more") -> Tuple[Message, ...]:
    """At most `count` of them, and then the message `rest`, which says how many more there are."""
    return (*items[:count], say(rest, count=len(items) - count)) if len(items) > count else tuple(items)
