"""A bug report: the findings, then folded details, then the Snapshot."""

from __future__ import annotations

from typing import Callable, Iterator, NamedTuple, Sequence

from envcheck.formats import details
from envcheck.locales import render
from envcheck.model.distribution import Distribution, first_copies
from envcheck.model.result import Result
from envcheck.model.saved import Identity, Saved
from envcheck.model.snapshot import Snapshot
from envcheck.model.text import Text, say
from envcheck.report import saved as storage
from envcheck.report.document import Block, Code, Gap, Heading, Paragraph
from envcheck.report.findings import result_blocks
from envcheck.report.log_selection import with_needed_lines
from envcheck.report.markdown import as_markdown
from envcheck.report.redaction import redact
from envcheck.report.terminal import as_plain_text
from envcheck.report.trimming import shortened_log, within_limits
from envcheck.rules.gpu.vendors import all_gpus, all_hardware

GITHUB_LIMIT = 65_536
# The rest of GitHub's limit is for the user's own words.
_TARGET = 60_000


class _SizeLimits(NamedTuple):
    # In the Snapshot.
    characters: int
    items: int
    log: int
    # On the page.
    findings: int
    packages: int
    quoted_log: int


# Tried in turn until the report fits. What is shown gives way before what is stored.
_LIMITS = (
    _SizeLimits(storage.LONGEST_STRING - 10, 1000, 200_000, 40, 1000, 8000),
    _SizeLimits(8000, 1000, 60_000, 20, 500, 5000),
    _SizeLimits(4000, 400, 25_000, 10, 350, 4000),
    _SizeLimits(2000, 150, 15_000, 6, 0, 2500),
    _SizeLimits(500, 100, 6000, 3, 0, 1000),
    _SizeLimits(300, 20, 3000, 2, 0, 500),
)


class DetailsSection(NamedTuple):
    title: Text
    lines: Sequence[str]


class BugReport(NamedTuple):
    # As `--from` will read it, and what that will find.
    saved: Saved
    result: Result
    blocks: Sequence[Block]
    sections: Sequence[DetailsSection]
    lines_left_out: int

    def as_markdown(self, language: str) -> str:
        parts = [as_markdown(self.blocks, language)]
        for title, lines in self.sections:
            body = as_markdown([Code(lines, language="text")], language)
            parts.append(f"<details>\n<summary>{render(title, language)}</summary>\n\n{body}\n</details>\n")
        return self._with_one_snapshot("\n".join(parts))

    def as_text(self, language: str) -> str:
        folded = [block for title, lines in self.sections for block in (Gap(), Heading(title), Code(lines))]
        return self._with_one_snapshot(as_plain_text([*self.blocks, *folded], language))

    @staticmethod
    def _with_one_snapshot(text: str) -> str:
        """A quoted log may hold an earlier report."""
        before, begin, rest = text.rpartition(storage.BEGIN)
        return before.replace("envcheck-snapshot-", "envcheck snapshot ") + begin + rest


def _environment(saved: Saved) -> list[str]:
    """Under collect_env's own English labels, which maintainers search for."""
    snapshot, host, interpreter = saved.snapshot, saved.snapshot.host, saved.snapshot.interpreter
    installed = first_copies(snapshot.distributions)
    torch, vllm = (installed.get(name, Distribution(name)) for name in ("torch", "vllm"))
    cudnn = (found.version for name, found in reversed(installed.items()) if name.startswith("nvidia-cudnn-cu"))
    gpus = [
        f"GPU {index}: {gpu.name}, compute capability {gpu.capability or '?'}, {gpu.memory_total_mib or '?'} MiB"
        for index, gpu in enumerate(all_gpus(snapshot))
    ]
    others = all_hardware(snapshot)[1:]
    of_others = {
        "Accelerator driver version": ", ".join(hardware.driver for hardware in others if hardware.driver),
        "Accelerator toolkit": ", ".join(hardware.runtime for hardware in others if hardware.runtime),
    }
    facts = {
        "PyTorch version": torch.version_with_build,
        details.TORCH_DEBUG: "",
        "CUDA used to build PyTorch": torch.cuda,
        "ROCM used to build PyTorch": torch.build[4:] if torch.build.startswith("rocm") else "",
        "vLLM version": vllm.version_with_build,
        "OS": f"{host.os_name} ({host.machine})" if host.os_name else "",
        "Kernel": host.kernel,
        "Libc version": host.glibc and f"glibc-{host.glibc}",
        **dict.fromkeys((details.GCC, details.CLANG, details.CMAKE), ""),
        "Python version": f"{interpreter.version} ({interpreter.kind})",
        "Python executable": interpreter.executable,
        details.NVCC: "",
        "Nvidia driver version": snapshot.nvidia.driver,
        "GPU models and configuration": "\n".join(["", *gpus]),
        **{label: value for label, value in of_others.items() if value},
        "cuDNN version": next(cudnn, ""),
        **{label: f"\n{value}" if "\n" in value else value for label, value in saved.details.items()},
    }
    return "\n".join(f"{label}: {value or 'N/A'}" for label, value in facts.items()).replace(" \n", "\n").split("\n")


def _packages(snapshot: Snapshot) -> Iterator[str]:
    seen = set()
    for found in sorted(snapshot.distributions, key=lambda distribution: distribution.name):
        marks = (
            found.installer if found.installer in ("conda", "os") else "",
            found.kind if found.is_egg or found.is_editable else "",
            "hidden" if found.name in seen else "",
        )
        seen.add(found.name)
        note = ", ".join(filter(None, marks))
        yield f"{found.name}=={found.version_with_build}" + (f"  # {note}" if note else "")


def _quoted(result: Result) -> list[str]:
    """The lines of the log that the findings rest on."""
    return [found.quote.line.strip(".")[:120] for found in result.findings if found.quote]


def _sections(saved: Saved, limits: _SizeLimits, quoted: Sequence[str]) -> Iterator[DetailsSection]:
    snapshot = saved.snapshot
    if snapshot.has("log"):
        yield DetailsSection(
            say("saved.part.log"), shortened_log(snapshot.log, limits.quoted_log, quoted).text.splitlines()
        )
    yield DetailsSection(say("saved.part.environment"), _environment(saved))
    if snapshot.variables:
        variables = [f"{name}={value[:1000]}" for name, value in snapshot.variables.items()]
        yield DetailsSection(say("saved.part.variables"), variables)
    if 0 < len(snapshot.distributions) <= limits.packages:
        yield DetailsSection(say("saved.part.packages", count=len(snapshot.distributions)), list(_packages(snapshot)))
    yield DetailsSection(say("saved.part.snapshot"), storage.pack(saved))


def _blocks(saved: Saved, result: Result, limits: _SizeLimits, lines_left_out: int) -> list[Block]:
    shown = result._replace(
        snapshot=result.snapshot._replace(origin="live"), findings=result.findings[: limits.findings]
    )
    blocks = [Heading(say("saved.title", version=saved.written_by)), *result_blocks(shown)]
    if details.LAST_FAILURE in saved.details:
        blocks.insert(1, Paragraph(say("saved.last-run")))
    if len(result.findings) > limits.findings:
        blocks.append(Paragraph(say("saved.more-findings", count=len(result.findings) - limits.findings)))
    if len(saved.snapshot.distributions) > limits.packages:
        blocks.append(Paragraph(say("saved.packages-inside")))
    if lines_left_out:
        blocks.append(Paragraph(say("saved.lines-left-out", count=lines_left_out)))
    return [*blocks, Gap(), Paragraph(say("saved.redacted"))]


def make_report(
    redacted: Saved, assess: Callable[[Snapshot], Result], language: str, lines_left_out: int = 0
) -> BugReport:
    """The findings shown are those of the embedded Snapshot, read back, so `--from` cannot disagree with them."""
    quoted = _quoted(assess(redacted.snapshot)) if redacted.snapshot.has("log") else []
    for limits in _LIMITS:
        snapshot = within_limits(redacted.snapshot, limits.characters, limits.items, limits.log, quoted)
        saved = storage.parse_saved("\n".join(storage.pack(redacted._replace(snapshot=snapshot))), "report")
        result = assess(saved.snapshot)
        blocks = _blocks(saved, result, limits, lines_left_out)
        report = BugReport(saved, result, blocks, list(_sections(saved, limits, quoted)), lines_left_out)
        if len(report.as_markdown(language)) <= _TARGET:
            break
    return report


def redacted_report(
    saved: Saved, identity: Identity, assess: Callable[[Snapshot], Result], language: str, full_log: bool = False
) -> BugReport:
    """Redaction comes first, since a line that is left out may be the one that tells a secret for what it is."""
    saved, lines_left_out = redact(saved, identity), 0
    if saved.snapshot.has("log") and not full_log:
        needed, lines_left_out = with_needed_lines(saved.snapshot, assess)
        saved = saved._replace(snapshot=needed)
    return make_report(saved, assess, language, lines_left_out)
