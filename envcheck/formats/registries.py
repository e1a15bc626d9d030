"""The models that transformers and vLLM know, read from their source without running it."""

from __future__ import annotations

import re

# Relative to the folder that holds the package. Each list has moved between releases.
TRANSFORMERS_FILES = ("transformers/models/auto/configuration_auto.py", "transformers/models/auto/auto_mappings.py")
VLLM_ARCHITECTURE_FILES = (
    "vllm/model_executor/models/registry.py",
    "vllm/model_executor/models/__init__.py",
    "vllm/model_executor/model_loader.py",
)
VLLM_CONFIG_FILE = "vllm/transformers_utils/config.py"


def model_types(source: str) -> set[str]:
    """The names that are mapped to a config class: `("llama", "LlamaConfig")`, `"mpt": MPTConfig` or `mpt="..."`."""
    pairs = re.findall(r'"([\w.-]+)"\s*[,:]\s*"?[A-Z]\w*Config', source)
    return {*pairs, *re.findall(r'^\s+(\w+)="[A-Z]\w*Config', source, re.M)}


def architectures(source: str) -> set[str]:
    """The names that vLLM maps to a model class. Those that it has dropped map to a version, and are left out."""
    return set(re.findall(r'^\s+"([A-Za-z]\w+)":\s*(?:\(|[A-Za-z_])', source, re.M))
