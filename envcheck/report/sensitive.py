"""What secrets, names and addresses look like. Where a pattern has a group `it`, that is the part to hide."""

from __future__ import annotations

import re

_NAME = r"[^\W_][\w.-]{0,63}"
_HOST = r"[A-Za-z0-9][A-Za-z0-9._-]{0,120}"
_SECRET_KEY = (
    r"(?:(?<!tik)token|secret|passw(?:or)?d|passphrase|credentials?|authorization|cookie|signature|[_-]pwd|_pass"
    r"|(?:api|access|secret|private|auth|app|account|license)[-_ ]?key(?:[-_]?(?:id|secret))?"
    r"|serial(?:[ _]number)?|密码|密钥)"
)

SECRETS = tuple(
    re.compile(pattern)
    for pattern in (
        r"(?s)-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----.{0,8000}?(?:-----END [A-Z ]{0,30}-----|\Z)",
        r"(?i)\b(?:bearer|basic(?= [\w+/]{11,}[=\d])|authorization[\"']?: [\"']?(?:token|basic))"
        r" (?P<it>[\w+/=.~-]{8,2000})",
        r"(?<![A-Za-z0-9])(?:hf_[A-Za-z0-9]{20}|sk-[\w-]{16}|gh[pousr]_\w{20}|github_pat_\w{20}|glpat-[\w-]{16}"
        r"|xox[a-z]-[\w-]{10}|pypi-Ag[\w-]{20}|nvapi-[\w-]{20}|AIza[\w-]{30}|(?:AKIA|ASIA|LTAI)[A-Za-z0-9]{12}"
        r"|eyJ[\w-]{8,2000}\.[\w-]{8,4000}\.)[\w-]{0,2000}",
    )
)
# The value may be a default or the next piece of code, which `is_placeholder` tells.
ASSIGNED_SECRET = re.compile(
    rf"(?i)(?:(?P<key>{_SECRET_KEY})\\?[\"']? {{0,40}}[:=](?![=:]) ?|--[\w-]{{0,30}}?(?:{_SECRET_KEY}|-key) )\[?\\?"
    r"(?:(?P<quote>[\"'])(?P<quoted>(?:(?!(?P=quote)).){1,2000})(?P=quote)|[\"']?(?P<bare>[^\s\"',;&]{1,2000}))"
)
_PLACEHOLDER = re.compile(
    rf"(?i)(?:none|null|true|false|empty|bearer|basic|\*+|secret\d+|<.*|\[[A-Z]+\]|\$.*|\(.*|[\w.]*{_SECRET_KEY}"
    r"|(?:os|self|args|kwargs|config)\.[\w.]+[(\[]?|optional\[.*|str|\d{1,5}(?:\.\d{1,4}){0,2})[)\]}]*"
)

URL = re.compile(
    r"(?<![A-Za-z])[a-z]{2,12}://(?:(?P<login>(?:[^\s/:@]{0,200}:[^\s\"']{0,400}?|[^\s/\"']{1,400}))@(?![^\s/]*@))?"
    r"(?P<host>[\w.-]{0,253})(?::\d{1,5})?(?P<path>/[^\s?#\"'<>]{0,2000})?(?:\?(?P<query>[^\s#\"'<>)]{1,4000}))?"
)
# Trackers, code hosts and makers' documentation, which error messages point to.
PUBLIC_HOST = re.compile(
    r"(?i)localhost|(?:[\w-]+\.)*(?:github|gitlab|gitee|pytorch|nvidia|intel|python|numpy|vllm|huggingface|modelscope"
    r"|openai|tensorflow|onnxruntime|pydantic|protobuf|example)\.(?:com|org|co|ai|cn|dev)"
    r"|(?:docs\.ray|[\w-]+\.(?:pypa|readthedocs))\.io"
)
KEY_IN_PATH = re.compile(r"(?:(?<=/t/)[^/]{6,200}|(?<=/)(?=[^/]*\d)(?=[^/]*[A-Za-z])[\w-]{16,200})(?=/)")
EMAIL = re.compile(r"(?<![\w.+%-])(?!git@)\w[\w.+%-]{0,63}@(?:[A-Za-z0-9-]{1,63}\.){1,8}(?!so\b)[A-Za-z]{2,12}\b")

IPV4 = re.compile(
    r"(?<![\d.])(?<![A-Za-z])\d{1,3}(?:\.\d{1,3}){3}(?!\.?\d|\.(?:post|dev)\d|[a-z]{1,2}\d|\+|-microsoft)"
)
IPV6 = re.compile(r"(?<![\w:])(?:[0-9A-Fa-f]{4}|(?<=[\[ =])(?=::ffff))(?::[0-9A-Fa-f]{0,4}){2,7}(?![\w:])")
MAC = re.compile(r"(?<![\w:-])[0-9A-Fa-f]{2}([:-])(?:[0-9A-Fa-f]{2}\1){4}[0-9A-Fa-f]{2}(?![\w:-])")
UUID = re.compile(
    r"(?i)(?<![0-9a-f])[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?<=GPU-)[0-9a-f]{6,8}(?:-[0-9a-f]+){0,3}\b"
)
# A commit or a file's digest is no secret, and a maintainer needs it.
LONG_HEX = re.compile(r"(?<![0-9A-Za-z@])(?<!snapshots/)(?<!commit/)(?<!sha256[:=])[0-9a-f]{32,128}(?![0-9A-Za-z])")
LONG_WORD = re.compile(r"(?<![A-Za-z0-9_])[A-Za-z0-9]{24,2000}(?![A-Za-z0-9_])")

HOME_FOLDER = r"(?:/(?:home\d{0,2}|[Uu]sers)/|\\{1,2}Users\\{1,2}|/tmp/(?:torchinductor_|pytest-of-))"
USERS = tuple(
    re.compile(pattern)
    for pattern in (
        rf"{HOME_FOLDER}(?P<it>{_NAME}(?: [^\W_]{{1,30}}(?=\\))?)",
        rf"(?<![\w.@/-])(?P<it>{_NAME})@{_HOST}(?::[~/]| [^\s\]]{{1,80}}\][$#])",
        rf"(?:\b(?:USER|LOGNAME|USERNAME)=|\b[Uu]ser_?name[\"']?[:=] ?[\"']|for user [\"'])(?P<it>{_NAME})",
    )
)
HOSTS = tuple(
    re.compile(pattern, re.M)
    for pattern in (
        rf"(?<![\w.@/-]){_NAME}@(?P<it>{_HOST})(?::[~/\w]| [^\s\]]{{1,80}}\][$#])",
        rf"(?<![\w.-])(?P<it>{_HOST}):\d{{1,9}}:\d{{1,9}} \[\d{{1,3}}\] ",
        r"\[(?P<it>[A-Za-z][\w.-]{0,120}):\d{2,9}\](?= (?:\*\*\*|Signal|\[ ?\d|\(errno))",
        rf"(?i:\b(?:host|host_?name|node_?name|master_addr))[\"']? {{0,12}}(?:[:=] ?[\"']|=| : )"
        rf"(?!(?:args|self|os|config|settings)\.)(?P<it>{_HOST})(?![\w.(\[])",
        rf"(?:^(?i:host(?:name)?): |--(?:host|master[-_]addr|rdzv[-_]endpoint)[ =]|resolve (?:host:? |'))"
        rf"(?P<it>{_HOST})",
        rf"^Linux (?P<it>{_HOST}) \d\.\d",
        r"(?<![\w-])(?P<it>dsw-[0-9a-z]{4,24}(?:-[0-9a-z]{4,12}){0,2}|autodl-container-[0-9a-z-]{6,40}|iZ\w{18,22}Z"
        r"|ip-\d{1,3}(?:-\d{1,3}){3}|i-[0-9a-z]{17,20}|VM-\d{1,3}-\d{1,3}-[a-z]{1,12})(?![A-Za-z0-9])",
        r"(?<![\w./-])(?P<it>(?:[a-z0-9-]{1,63}\.){1,6}(?:cluster\.local|(?:ec2|compute)\.internal|corp|lan|intranet"
        r"|localdomain|(?:corp|internal)\.[a-z0-9.-]{1,60}\.(?:com|net|cn|org|io)))(?![\w-]|\.\w)",
    )
)

# Accounts and hosts that images come with, and words that paths and errors are made of. They identify nobody.
ORDINARY_NAMES = frozenset(
    """
    admin administrator amd app args bin build cache centos code conda config container cpu cuda data debian default
    dev docker ec2-user env error etc false fedora file git gpu home host hostname include intel jovyan jupyter lib
    linux local localhost main master model models name nobody node none null nvidia opt public python root runner
    self server shared site src str system test tmp torch true ubuntu user username usr var venv work worker workspace
    """.split()  # noqa: SIM905
)


def is_placeholder(value: str) -> bool:
    return _PLACEHOLDER.fullmatch(value) is not None


def looks_random(word: str) -> bool:
    """Random text changes between capitals, small letters and digits far more often than a long identifier does."""
    kinds = ["0" if char.isdigit() else "A" if char.isupper() else "a" for char in word]
    changes = sum(kind != following for kind, following in zip(kinds, kinds[1:]))
    return len(set(kinds)) == 3 and changes > 0.5 * len(word)
