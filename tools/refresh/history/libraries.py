"""The libraries that have a history, and which of their releases are read."""

from __future__ import annotations

import datetime
from typing import Iterator, Mapping, NamedTuple

from packaging.version import Version


class TrackedLibrary(NamedTuple):
    oldest: str
    # 0 reads every release. Otherwise a release is read if it comes this many days after the last one that was.
    days: int = 0
    # How many leading numbers name a series, whose first release is always read.
    series: int = 2
    # Its patch releases add and remove names as freely as any other.
    has_loose_patches: bool = False
    # Without them, only the dates of its releases are kept.
    has_names: bool = True
    # The attributes and keywords of its classes and functions.
    has_members: bool = True
    # Its part of a namespace that several distributions share.
    module: str = ""


_MINORS = 10_000

_IN_FULL = {
    "huggingface-hub": TrackedLibrary("0.8"),
    "accelerate": TrackedLibrary("0.15"),
    "peft": TrackedLibrary("0.1"),
    "trl": TrackedLibrary("0.4"),
    "transformers": TrackedLibrary("2.5"),
    "diffusers": TrackedLibrary("0.10"),
    "datasets": TrackedLibrary("2.0"),
    "tokenizers": TrackedLibrary("0.12", _MINORS),
    "torch": TrackedLibrary("1.10", _MINORS),
    "numpy": TrackedLibrary("1.19", _MINORS),
    "pydantic": TrackedLibrary("1.8", _MINORS),
    "torchvision": TrackedLibrary("0.11", _MINORS),
    "torchaudio": TrackedLibrary("0.10", _MINORS),
    "scipy": TrackedLibrary("1.6", _MINORS),
    "setuptools": TrackedLibrary("58", 90, 1),
    "httpx": TrackedLibrary("0.20", _MINORS),
    "werkzeug": TrackedLibrary("1.0", _MINORS),
    "flask": TrackedLibrary("1.1", _MINORS),
    "jinja2": TrackedLibrary("2.11", _MINORS),
    "markupsafe": TrackedLibrary("1.1", _MINORS),
    "urllib3": TrackedLibrary("1.25", _MINORS),
    "starlette": TrackedLibrary("0.19", _MINORS),
    "typing-extensions": TrackedLibrary("3.10", _MINORS),
    "packaging": TrackedLibrary("20.4", _MINORS),
    "click": TrackedLibrary("7.1", _MINORS),
    "pillow": TrackedLibrary("7", _MINORS),
    "protobuf": TrackedLibrary("3.19", _MINORS, module="google.protobuf"),
    "timm": TrackedLibrary("0.3", 0, has_loose_patches=True),
    "safetensors": TrackedLibrary("0.3", _MINORS),
    "sentence-transformers": TrackedLibrary("2.3", _MINORS),
    "pytorch-lightning": TrackedLibrary("1.0", _MINORS),
    "torchmetrics": TrackedLibrary("0.4", _MINORS),
    "gradio-client": TrackedLibrary("0.2", _MINORS),
    "langchain": TrackedLibrary("0.0.200", 60, 2, True),
    "langchain-core": TrackedLibrary("0.1", 60, 2, True),
    "scikit-learn": TrackedLibrary("0.22", _MINORS),
    "pandas": TrackedLibrary("1.0", _MINORS),
    "matplotlib": TrackedLibrary("3.4", _MINORS),
    "librosa": TrackedLibrary("0.8"),
    "bitsandbytes": TrackedLibrary("0.39", _MINORS),
    "gradio": TrackedLibrary("3.0", 25, 1, True),
    "vllm": TrackedLibrary("0.3", 10, 2, True),
    "fastapi": TrackedLibrary("0.85", 90, 1, True),
    "anyio": TrackedLibrary("3.4", _MINORS),
    "compressed-tensors": TrackedLibrary("0.6"),
    "mistral-common": TrackedLibrary("1.3"),
    "pyarrow": TrackedLibrary("8", _MINORS, 1),
    "websockets": TrackedLibrary("10", _MINORS, 1),
    "pydantic-core": TrackedLibrary("2.1", 120, 1, True),
    "ml-dtypes": TrackedLibrary("0.2", _MINORS),
    "importlib-metadata": TrackedLibrary("4", 180, 1, True),
    "xgrammar": TrackedLibrary("0.1.6", 60, 2, True),
    "torchdata": TrackedLibrary("0.4", _MINORS),
    "onnx": TrackedLibrary("1.10", _MINORS),
    "pendulum": TrackedLibrary("2.0", _MINORS),
    "marshmallow": TrackedLibrary("3.0", _MINORS),
    "itsdangerous": TrackedLibrary("1.1", _MINORS),
    "w3lib": TrackedLibrary("1.20", _MINORS),
    "wtforms": TrackedLibrary("2.2", _MINORS),
    "pyyaml": TrackedLibrary("5.3", _MINORS),
    "typer": TrackedLibrary("0.4", _MINORS),
    "jsonschema": TrackedLibrary("3.2", _MINORS),
    "joblib": TrackedLibrary("0.17", _MINORS),
    "h5py": TrackedLibrary("2.10", _MINORS),
    "seaborn": TrackedLibrary("0.11", _MINORS),
    "imageio": TrackedLibrary("2.9", _MINORS),
    "moviepy": TrackedLibrary("2.0", _MINORS),
    "einops": TrackedLibrary("0.3", _MINORS),
    "tenacity": TrackedLibrary("8.0", _MINORS),
    "httpcore": TrackedLibrary("0.13", _MINORS),
    "requests": TrackedLibrary("2.25", _MINORS),
    "markdown": TrackedLibrary("3.2", _MINORS),
    "omegaconf": TrackedLibrary("2.0", _MINORS),
    "hydra-core": TrackedLibrary("1.0", _MINORS),
    "numcodecs": TrackedLibrary("0.9", _MINORS),
    "pyjwt": TrackedLibrary("1.7", _MINORS),
    "attrs": TrackedLibrary("20.3", _MINORS),
    "wrapt": TrackedLibrary("1.12", _MINORS),
    "pyopenssl": TrackedLibrary("20", 120, 1, True),
    "fsspec": TrackedLibrary("2021.6", 120, 1, True),
    "ruamel-yaml": TrackedLibrary("0.16", _MINORS, module="ruamel.yaml"),
}
# The .pyz has no room for their classes.
_WITHOUT_MEMBERS = {
    "sqlalchemy": TrackedLibrary("1.3", _MINORS),
    "openai": TrackedLibrary("0.27", 45, 1, True),
    "triton": TrackedLibrary("2.0", _MINORS),
    "scikit-image": TrackedLibrary("0.18", _MINORS),
    "modelscope": TrackedLibrary("1.9", 60, 1, True),
    "llama-index-core": TrackedLibrary("0.10", 90, 2, True, module="llama_index.core"),
    "torchao": TrackedLibrary("0.5", _MINORS),
    "albumentations": TrackedLibrary("1.1", 90, 2, True),
    "cryptography": TrackedLibrary("3.4", 120, 1, True),
    "langchain-community": TrackedLibrary("0.0.1", 120, 2, True),
    "mmengine": TrackedLibrary("0.7", _MINORS),
    "outlines": TrackedLibrary("0.0.30", 120, 2, True),
    "zarr": TrackedLibrary("2.10", _MINORS),
    "aiohttp": TrackedLibrary("3.7", _MINORS),
    "rich": TrackedLibrary("10", _MINORS),
    "param": TrackedLibrary("1.10", _MINORS),
    "shapely": TrackedLibrary("1.7", _MINORS),
    "tornado": TrackedLibrary("6.1", _MINORS),
    "traitlets": TrackedLibrary("5.0", _MINORS),
    "mistune": TrackedLibrary("0.8", _MINORS),
    "alembic": TrackedLibrary("1.7", _MINORS),
    "pyparsing": TrackedLibrary("2.4", _MINORS),
}
LIBRARIES = {
    **_IN_FULL,
    **{name: library._replace(has_members=False) for name, library in _WITHOUT_MEMBERS.items()},
    # A wheel names the backend that built it, which dates the wheel.
    **dict.fromkeys(("hatchling", "poetry-core", "flit-core", "pdm-backend"), TrackedLibrary("1", has_names=False)),
}

# Nobody imports from these, so not even their modules are recorded.
UNRECORDED = r"""
    .*\.(?:_?vendor(?:ed)?|third_party|_?externals?|extern|tests?|_internal|benchmarks?|examples?|_?pyinstaller)
  | .*\.dummy_\w+ | transformers\.models\.\w+\.(?:convert|modular)_\w+ | torch(?:gen|\.(?:_inductor|onnx)\.\w+)\.\w+
  | modelscope\.(?:models|pipelines|preprocessors|trainers|msdatasets)\.\w+\.\w+
  | openai\.(?:types|resources)\.\w+\.\w+\.\w+ | (?:pandas\.io|numpy\.(?:f2py|distutils))\.\w+\.\w+
"""

# The models of transformers that other code builds on.
_MODELS = r"""
    auto|bart|bert|blip|blip_2|bloom|clip|cohere|deberta_v2|deepseek_v3|dinov2|falcon|gemma[234]?|glm4?|glm4v|gpt2|gptj
  | gpt_neox|gpt_oss|hubert|llama4?|llava|llava_next|mbart|mistral|mixtral|mllama|opt|paligemma|phi3?|qwen\w+|roberta
  | siglip|t5|vit|wav2vec2|whisper|xlm_roberta
"""
# Of these, the modules are recorded, but not what is in them.
WITHOUT_NAMES = rf"""
    transformers\.models(?:$|\.(?!(?:{_MODELS})\b)\w+) | .*\.modeling_(?:tf|flax)_\w+
  | diffusers\.pipelines\.(?!stable_diffusion\b|stable_diffusion_xl|flux|controlnet\b|\w*(?:utils|auto_pipeline))\w+
  | vllm\.(?:model_executor\.)?models\.(?!utils|interfaces|registry|llama$|qwen2)\w+ | diffusers\.modular_pipelines\.\w+
  | torch\.(?:_inductor|_export|_functorch|_dynamo|onnx|testing|fx\.passes|ao\.\w+|distributed\.elastic)\.\w+\.\w+
  | vllm\.(?:model_executor\.(?:kernels|layers\.\w+)|distributed\.\w+_transfer|v1\.attention|compilation)\.\w+\.\w+
  | timm\.models\.(?!layers|_|helpers|registry|vision_transformer$|hub)\w+ | openai\.(?:types\.\w+|resources)\.\w+
  | torchao\.(?:prototype|_models|testing) | langchain_community\.\w+\.\w+ | pandas\.core\.(?!dtypes)\w+\.\w+
  | langchain\.\w+\.\w+\.\w+ | modelscope\.(?:models|pipelines|preprocessors|trainers)\.\w+
"""


def releases_to_read(library: TrackedLibrary, dates: Mapping[str, str]) -> Iterator[str]:
    """Of the releases with their dates, oldest first.

    The newest is always read. So is the last of a series with loose patches, which is the one that users go back to.
    """
    series = [(), *(Version(version).release[: library.series] for version in dates), ()]
    due = datetime.date.min
    for (version, date), before, own, after in zip(dates.items(), series, series[1:], series[2:]):
        day = datetime.date.fromisoformat(date) if date else datetime.date.max
        is_last = not after or (library.has_loose_patches and after != own)
        if not library.days or own != before or day >= due or is_last:
            due = day + datetime.timedelta(library.days) if date else day
            yield version
