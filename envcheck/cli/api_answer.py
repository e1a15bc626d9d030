"""The work behind `envcheck.check` and `envcheck.explain`. Options and answer are JSON: either may cross a pipe."""

from __future__ import annotations

from typing import Any, Mapping

from envcheck.checker import Request, assess, take_snapshot, with_assumed_hardware
from envcheck.knowledge.store import Matrices
from envcheck.locales import choose_language
from envcheck.model.errors import InputError
from envcheck.model.result import Result
from envcheck.model.text import say
from envcheck.report.document import Block
from envcheck.report.findings import explanation_blocks, result_blocks
from envcheck.report.html import as_html
from envcheck.report.json import as_data
from envcheck.report.terminal import as_plain_text


def _explain(request: Request, matrices: Matrices, options: Mapping[str, Any]) -> tuple[Result, list[Block]]:
    from envcheck.explainer.log.reader import parse_log, read_log
    from envcheck.fit.from_log import with_calibrated_log

    text = read_log(options["file"]) if "file" in options else options["text"]
    if not text.strip():
        raise InputError(say("notebook.empty-text"))
    if request.python:
        snapshot = with_calibrated_log(take_snapshot(request, matrices), text, matrices)
    else:
        snapshot = with_assumed_hardware(parse_log(text, matrices), request, matrices)
    result = assess(snapshot, matrices, options["ignore"])
    return result, explanation_blocks(result, say("logs.nothing-recognised"))


def answer(options: Mapping[str, Any]) -> dict[str, Any]:
    matrices, language = Matrices(options["matrix"]), choose_language(options["lang"])
    given: dict[str, Any] = {
        key: tuple(each) if isinstance(each, list) else each for key, each in options["request"].items()
    }
    request = Request(**given)
    if "text" in options or "file" in options:
        result, blocks = _explain(request, matrices, options)
    else:
        result = assess(take_snapshot(request, matrices), matrices, options["ignore"])
        blocks = result_blocks(result)
    return {
        "ok": not result.fails(options["fail_on"]),
        "data": as_data(result, language),
        "text": as_plain_text(blocks, language),
        "html": as_html(blocks, language),
    }
