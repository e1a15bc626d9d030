"""What is said about a Snapshot's sections. A probe can start with this, before all their types are imported."""

from typing import Literal, NamedTuple, Optional

from envcheck.model.text import Text

# The vendors with a section, a folder in `probes/gpu/` and one in `rules/gpu/`. The main index builds for the first.
VENDOR_SECTIONS = ("nvidia", "xpu", "ascend", "rocm")
DEFAULT_VENDOR = VENDOR_SECTIONS[0]


class Coverage(NamedTuple):
    """How much of a section is known. With a reason, it is listed under `skipped`."""

    state: Literal["complete", "partial", "unavailable"]
    reason: Optional[Text] = None


COMPLETE = Coverage("complete")
PARTIAL = Coverage("partial")
