"""Takes secrets, names and addresses out of everything that a report holds.

Each gets one numbered stand-in of the same form wherever it occurs, so that paths which were equal or different still
are, and the rules find what they found before.
"""

from __future__ import annotations

import functools
import ipaddress
import re
from typing import Callable, Iterable, Iterator, Match, Pattern

from envcheck.formats.versions import normalise_name
from envcheck.model.log import Log
from envcheck.model.saved import Identity, Saved
from envcheck.model.snapshot import Snapshot
from envcheck.report import sensitive
from envcheck.report.rewriting import Edit, edited, edited_log, rewritten, strings_in

_STAND_INS = {
    "user": "someuser{}",
    "host": "somehost{}",
    "id": "someid{}",
    "secret": "secret{}",
    "email": "someone{}@example.com",
    # From the ranges that are reserved for documentation.
    "ipv4": "192.0.2.{}",
    "ipv6": "2001:db8::{}",
    "mac": "00:00:5e:00:53:{:02}",
    "uuid": "{:08}-0000-0000-0000-000000000000",
}
_IS_STAND_IN = re.compile(
    r"(?:some(?:user|host|id)|secret|192\.0\.2\.|2001:db8::|00:00:5e:00:53:)\d+|someone\d+@example\.com|\d{8}-0000-[0-]+"
)
# A name this short may well be a word, as `max` is in `max_model_len`.
_SHORT_WORD = re.compile(r"[A-Za-z]{1,4}|.{1,2}|[\d.]+")
_BEFORE_VERSION = re.compile(
    r"(?i)(?:[=<>~!]=|(?<=[\w,(])[<>]|\.so\.|(?:version|release|cudnn|cuda|driver)[\"']?[:= -]{1,2}[\"']?) ?$"
)
_BEFORE_PACKAGE_VERSION = re.compile(r"([A-Za-z][\w.-]*?)(?:[-=]|:? \(?)$")
_FOUR_PART_PACKAGES = ("nvidia-", "opencv-", "types-", "libcu", "libnv", "libnpp", "cuda-")
_TOKENIZER_PREFIXES = ("bos_", "eos_", "pad_", "unk_", "sep_", "cls_", "mask_", "image_", "per_")
_MOST_NAMES = 500


class Redactor:
    def __init__(self, identity: Identity, snapshot: Snapshot) -> None:
        self._numbers: dict[str, dict[str, int]] = {kind: {} for kind in _STAND_INS}
        self._packages = {distribution.name for distribution in snapshot.distributions}
        self._vocabulary = _vocabulary(snapshot)
        self._names: dict[str, str] = {}
        self._secrets = sorted({value for value in identity.secrets if not self._is_word(value)}, key=len, reverse=True)
        for kind, names in (("user", identity.users), ("host", identity.hosts), ("id", identity.ids)):
            for name in names:
                self._add_name(kind, name)

    def _is_word(self, name: str) -> bool:
        return name.lower() in sensitive.ORDINARY_NAMES or name.lower() in self._vocabulary

    def _add_name(self, kind: str, name: str) -> None:
        name = name.strip(".-").lower()
        is_address = kind == "host" and (re.fullmatch(r"[\d.]+", name) or sensitive.PUBLIC_HOST.fullmatch(name))
        if not name or is_address or name in sensitive.ORDINARY_NAMES or _IS_STAND_IN.fullmatch(name):
            return
        if len(self._names) < _MOST_NAMES:
            self._names.setdefault(name, kind)
        first_label = name.partition(".")[0]
        if kind == "host" and first_label != name and re.search(r"\d", first_label):
            self._add_name(kind, first_label)

    def learn(self, texts: Iterable[str]) -> None:
        """A name that a home folder or a prompt gives away is then hidden everywhere. Call this before `text`."""
        for text in texts:
            for kind, patterns in (("user", sensitive.USERS), ("host", sensitive.HOSTS)):
                for name in dict.fromkeys(match["it"] for pattern in patterns for match in pattern.finditer(text)):
                    self._add_name(kind, name)
            for match in sensitive.URL.finditer(text) if "://" in text else ():
                self._add_name("host", match["host"])

    def _hide(self, kind: str, match: Match[str], group: str | int = 0, offset: int = 0) -> Edit:
        value = match[group]
        if not _IS_STAND_IN.fullmatch(value):
            numbers = self._numbers[kind]
            value = _STAND_INS[kind].format(numbers.setdefault(value.lower(), len(numbers) + 1))
        return Edit(offset + match.start(group), offset + match.end(group), value)

    def _matches(self, kind: str, pattern: Pattern[str], text: str) -> Iterator[Edit]:
        group = "it" if "it" in pattern.groupindex else 0
        return (self._hide(kind, match, group) for match in pattern.finditer(text))

    def _assigned_secrets(self, text: str) -> Iterator[Edit]:
        for match in sensitive.ASSIGNED_SECRET.finditer(text):
            group = "quoted" if match["quoted"] else "bare"
            is_tokenizers = text.endswith(_TOKENIZER_PREFIXES, 0, match.start())
            if not (is_tokenizers or sensitive.is_placeholder(match[group])):
                yield self._hide("secret", match, group)

    def _addresses(self, text: str) -> Iterator[Edit]:
        for match in sensitive.URL.finditer(text) if "://" in text else ():
            if match["login"] and match["login"] != "git":
                yield self._hide("secret", match, "login")
            if match["host"] and not sensitive.PUBLIC_HOST.fullmatch(match["host"]):
                if not re.fullmatch(r"[\d.]+", match["host"]):
                    yield self._hide("host", match, "host")
                keys = sensitive.KEY_IN_PATH.finditer(match["path"] or "")
                yield from (self._hide("secret", key, 0, match.start("path")) for key in keys)
            if match["query"]:
                yield self._hide("secret", match, "query")

    def _is_version(self, text: str, match: Match[str]) -> bool:
        """`10.3.2.106` is a release of cuRAND."""
        if re.match(r":\d|<\d", text[match.end() : match.end() + 2]):
            return False
        before = text[max(match.start() - 60, 0) : match.start()]
        package = _BEFORE_PACKAGE_VERSION.search(before)
        name = normalise_name(package[1]) if package else ""
        is_listed = (name in self._packages and name not in ("ray", "redis", "ip")) or name.startswith(
            _FOUR_PART_PACKAGES
        )
        return is_listed or bool(_BEFORE_VERSION.search(before))

    def _numeric_addresses(self, kind: str, pattern: Pattern[str], text: str) -> Iterator[Edit]:
        for match in pattern.finditer(text):
            try:
                address = ipaddress.ip_address(match.group())
            except ValueError:
                continue
            if not (address.is_loopback or address.is_unspecified or self._is_version(text, match)):
                yield self._hide(kind, match)

    def _random_words(self, text: str) -> Iterator[Edit]:
        return (
            self._hide("secret", m) for m in sensitive.LONG_WORD.finditer(text) if sensitive.looks_random(m.group())
        )

    def _name_pattern(self) -> Pattern[str]:
        """A name that is also a word or a package is hidden only where it can be nothing but a name."""
        anywhere, in_paths, at_home = ([r"(?!)"] for _ in range(3))
        for name in sorted(self._names, key=len, reverse=True):
            scope = at_home if name in self._vocabulary else in_paths if _SHORT_WORD.fullmatch(name) else anywhere
            scope.append(re.escape(name))
        plain, short, either = "|".join(anywhere), "|".join(in_paths), "|".join(in_paths + at_home)
        before_name = rf"{sensitive.HOME_FOLDER}|\w@|(?:user|host)(?:_?name)?[\"']? {{0,12}}[:= ] ?[\"']?"
        return re.compile(
            rf"(?<![A-Za-z0-9])({plain})(?![A-Za-z0-9])|(?<=[/\\])({short})(?![\w.-])"
            rf"|(?:{before_name})({either})(?![\w.-])|(?<![\w.-])({either})(?=@\w|:\d+:\d+ \[)",
            re.I,
        )

    def _known_names(self, pattern: Pattern[str], text: str) -> Iterator[Edit]:
        for match in pattern.finditer(text):
            group = match.lastindex or 0
            yield self._hide(self._names.get(match[group].lower(), "user"), match, group)

    @functools.cached_property
    def _passes(self) -> list[Callable[[str], Iterable[Edit]]]:
        bind = functools.partial
        known_secrets = re.compile("|".join(map(re.escape, self._secrets)) or "(?!)")
        return [
            *(bind(self._matches, "secret", pattern) for pattern in (known_secrets, *sensitive.SECRETS)),
            self._addresses,
            self._assigned_secrets,
            bind(self._matches, "email", sensitive.EMAIL),
            bind(self._matches, "uuid", sensitive.UUID),
            bind(self._matches, "mac", sensitive.MAC),
            bind(self._known_names, self._name_pattern()),
            bind(self._numeric_addresses, "ipv4", sensitive.IPV4),
            bind(self._numeric_addresses, "ipv6", sensitive.IPV6),
            bind(self._matches, "id", sensitive.LONG_HEX),
            self._random_words,
        ]

    def text(self, text: str) -> str:
        for find in self._passes:
            text = edited(text, list(find(text)))
        return text

    def _log(self, log: Log) -> Log:
        for find in self._passes:
            log = edited_log(log, list(find(log.text)))
        return log

    def saved(self, saved: Saved) -> Saved:
        cached = functools.lru_cache(maxsize=None)(self.text)

        def rewrite(text: str, path: tuple[str, ...]) -> str:
            # Alone in a field, four numbers are a version, unless the field is free for anything.
            is_version = sensitive.IPV4.fullmatch(text) and not {"variables", "log"} & set(path)
            return text if is_version else cached(text)

        return rewritten(saved, rewrite, self._log)


def _vocabulary(snapshot: Snapshot) -> set[str]:
    """The words that rules go by. An account may be called `ray` or `vllm`."""
    words = {snapshot.host.os_id, *snapshot.host.os_like, *snapshot.interpreter.builtin_modules}
    for distribution in snapshot.distributions:
        words.update((distribution.name, *distribution.modules))
        if not (distribution.source or distribution.is_egg):
            words.update(distribution.name.split("-"))
    return {word.lower() for word in words}


def redact(saved: Saved, identity: Identity) -> Saved:
    redactor = Redactor(identity, saved.snapshot)
    redactor.learn(strings_in(saved))
    return redactor.saved(saved)
