"""Failures that the user is told about in their own language."""

from envcheck.model.text import Text


class EnvcheckError(Exception):
    def __init__(self, text: Text) -> None:
        super().__init__(text)
        self.text = text

    def __str__(self) -> str:
        from envcheck.locales import render

        return render(self.text, "en")


class InputError(EnvcheckError):
    """Bad usage, or an input that cannot be read. The command ends with status 2."""


class NobodyToAsk(InputError):
    """A change needs the user's consent, and there is neither a terminal nor `--yes`."""


class Unavailable(EnvcheckError):
    """A probe could not look. Its section is listed under `skipped`, and the rest still runs."""
