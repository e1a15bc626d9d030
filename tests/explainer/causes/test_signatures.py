"""Wordings as programs print them, and the harmless or unrelated lines that resemble them."""

import pytest

from tests.support.logs import causes, explain, traceback
from tests.support.snapshots import alarms

PIN_MEMORY = "loader.py:683: UserWarning: 'pin_memory' argument is set as true but not supported on MPS now"
SLOW = "INFO: You might need to provide the dependency resolver with stricter constraints to reduce runtime."


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("TypeError: BFloat16 is not supported on MPS", "mps-lacks-operator"),
        ("TypeError: Cannot convert it, as the MPS framework doesn't support float64.", "mps-lacks-operator"),
        ("RuntimeError: Kit is not compiled with GPU support!", "extension-built-without-gpu"),
        ("git@git.example.com: Permission denied (publickey).", "git-host-unreachable"),
        ("InvalidConfigError: Invalid dash-separated key 'home-page' in 'metadata'", "setup-too-old-for-setuptools"),
        ("进程已结束，退出代码为 -1073741819 (0xC0000005)", "windows-access-violation"),
        ("进程已结束，退出代码为 -1073740791 (0xC0000409)", "windows-fast-fail"),
        ("LookupError:\n  Resource 'punkt' not found.\n  Please use the NLTK Downloader", "nltk-data-missing"),
        (
            "ImportError: Kit requires PyTorch >= 2.6, but PyTorch was not found or an older version is installed.",
            "transformers-without-torch",
        ),
        (SLOW, "resolution-is-slow"),
        (f"{SLOW}\nerror: resolution-too-deep", "resolution-too-deep"),
        ("RuntimeError: CAS service error : IO Error: No space left on device (os error 28)", "disk-full"),
    ],
)
def test_wording_has_one_cause(text, expected):
    assert [found["id"] for found in causes(text)] == [expected]


@pytest.mark.parametrize(
    "text",
    [
        PIN_MEMORY,
        "Flash Attention not supported on MPS, using eager",
        "MPS does not support float64, using float32",
        "torchmcubes was not compiled with CUDA support, use CPU version instead.",
        "dist.py:493: SetuptoolsDeprecationWarning: Invalid dash-separated options\nSuccessfully installed kit-1.0",
        "WARNING: typer 0.12.3 does not provide the extra 'all'",
        "WARNING: huggingface-hub 1.0.1 does not provide the extra 'cli'",
        "warning: Failed to parse `pyproject.toml` during settings discovery:\n  unknown field `kit`",
        f"{SLOW}\nSuccessfully installed kit-1.0",
    ],
)
def test_harmless_line_is_no_alarm(text):
    assert alarms(explain(text)) == []


@pytest.mark.parametrize(
    ("text", "wrong"),
    [
        (f"KeyError: 'x'\n{PIN_MEMORY}", "mps-lacks-operator"),
        ("ann@node2: Permission denied (publickey,password).", "git-host-unreachable"),
        ("ValueError: This CTranslate2 package was not compiled with CUDA support", "extension-built-without-gpu"),
        (
            traceback(
                "/lib/subprocess.py:_execute_child:hp, ht, pid, tid = _winapi.CreateProcess(executable, args,",
                error="OSError: [WinError 193] %1 is not a valid Win32 application",
            ),
            "binary-for-other-processor",
        ),
    ],
)
def test_another_programs_failure_is_not_taken_for_it(text, wrong):
    assert wrong not in [found["id"] for found in alarms(explain(text))]


@pytest.mark.parametrize(("python", "commands"), [("3.10", ["python -m pip install 'numpy<2'"]), ("3.13", [])])
def test_a_cure_is_printed_only_where_it_has_a_wheel(python, commands):
    log = (
        f'Traceback (most recent call last):\n  File "/env/lib/python{python}/site-packages/kit/a.py", line 3, in f\n'
        "    a.ptp()\nAttributeError: `ptp` was removed from the ndarray class in NumPy 2.0."
    )
    assert explain(log)["plan"]["commands"] == commands
