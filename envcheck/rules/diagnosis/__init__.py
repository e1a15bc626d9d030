"""The rules that read a log. They run only where there is one."""

from envcheck.rules.diagnosis.linking import link

__all__ = ["link"]
