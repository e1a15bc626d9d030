"""Which packages have a release table, and which of their requirements it records."""

from __future__ import annotations

# Each package with the oldest release worth a row.
TRACKED = {
    "torch": "1.13",
    "torchvision": "0.14",
    "torchaudio": "0.13",
    "triton": "2.0",
    "vllm": "0.2",
    "xformers": "0.0.16",
    "flash-attn": "2.0",
    "bitsandbytes": "0.41",
    "onnxruntime": "1.13",
    "onnxruntime-gpu": "1.13",
    "sglang": "0.4",
    "transformers": "4.30",
    "tokenizers": "0.13",
    "numpy": "1.21",
    "scipy": "1.7",
    "pandas": "1.3",
    "pyarrow": "10",
    "pillow": "9",
}

_STACK = {*TRACKED, "cuda-toolkit", "huggingface-hub"} - {"pillow"}
# Prefixes of further names that matter to one package.
_OWN_STACK = {"torch": ("nvidia-",), "torchvision": ("pillow",)}


def is_in_stack(package: str, dependency: str) -> bool:
    """Whether `package`'s requirement on `dependency` belongs in its table."""
    return dependency in _STACK or dependency.startswith(_OWN_STACK.get(package, ()))
