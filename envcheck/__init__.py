"""Says why a Python ML or LLM-serving environment will not work, and repairs it."""

__version__ = "0.1.0"
