"""The Python, the operating system and the GPUs that a text tells of."""

from __future__ import annotations

import re
from typing import Iterable

from envcheck.formats.patterns import Searchable
from envcheck.knowledge.nvidia import find_gpu
from envcheck.knowledge.store import Matrices
from envcheck.model.gpu import Gpu
from envcheck.model.host import Host
from envcheck.model.interpreter import Interpreter
from envcheck.model.log import Failure, VendorName
from envcheck.model.nvidia import Nvidia

_PYTHON_STATED = re.compile(
    r"(?:[Pp]ython(?: ?[Vv]ersion|版本)?(?: ?[:=]{1,2} ?| )|Python-)(3\.\d{1,2}\.\d{1,2})(?![\d.]| \(you| or )"
)
_PYTHON_IN_PATH = re.compile(r"[/\\][Pp]ython ?3\.?(\d{1,2})t?[/\\]|-py3\.(\d{1,2})[.-]|\.cp(?:ython-)?3(\d{1,2})-")
# An installer names the wheels that it takes, and the folders that it builds in, after the Python that it serves.
_PYTHON_IN_INSTALL = re.compile(r"-cp3(\d{1,2})-cp3\d{1,2}-|-cpython-3(\d{1,2})\b|\(e\.g\., `?cp3(\d{1,2})")
_OS_NAME = re.compile(
    r"(?:\bOS ?: ?|Description: |PRETTY_NAME=\")(Ubuntu|Debian|CentOS|Rocky|Red Hat|AlmaLinux|Fedora|Alpine|openEuler)"
    r"([A-Za-z /]{0,30} (\d{1,2}(?:\.\d\d?)?)[\d.]{0,12})"
)
_MANAGERS = {"ubuntu": "apt", "debian": "apt", "centos": "yum", "alpine": "apk"}
_GLIBC = re.compile(r"(?:with-glibc|Libc version ?: glibc-|ldd \([^()\n]{1,60}\) )(2\.\d{1,2})\b")
_MACHINE = re.compile(r"(?:Architecture: |OS ?: [^\n(]{1,80}\(|Linux-[\w.+-]{1,80}-)(x86_64|aarch64)\b")
_DRIVER = re.compile(
    r"(?:Driver Version ?: ?|[Nn]vidia driver(?: version)? ?:? |NVIDIA driver(?: version)? ?:? |NVIDIA-SMI "
    r"|Kernel Module (?:for \w{1,10} )?|驱动(?:版本)? ?:? ?)(\d{3}\.\d{2,3}(?:\.\d{2})?)(?![\d.]\d)"
)
_GPU_NAME = r"((?:NVIDIA|Tesla|GeForce|Quadro|[A-Z]\d)[\w .-]{1,50})"
_GPU_ROWS = (
    re.compile(rf"(?<![\w.-])(\d{{1,2}}) {_GPU_NAME} (?:On|Off|WDDM|TCC) \|"),
    re.compile(rf"GPU (\d{{1,2}}): (?={_GPU_NAME})"),
    re.compile(rf"()(?:GPU type: |GPU: |Your |GPU models and configuration ?: ){_GPU_NAME}"),
)
_SMI_MEMORY = re.compile(r"\d{1,6}MiB / (\d{4,6})MiB")
_DRIVE = re.compile(r":(?:(?<=\b[A-Za-z]:)\\|(?<=\b[C-H]:)/)\w")
# The first that fits. Paths come before words: a message on Linux may tell Windows users what to do.
_PLATFORM_SIGNS = (
    ("win32", r"Windows-1\d|OS ?: Microsoft Windows"),
    ("darwin", r"on darwin|-darwin\.so|macOS[- ]\d\d|(?<![\w:])/Users/\w|/opt/homebrew/|\w\.dylib\b"),
    ("linux", r"-linux-gnu|Linux-\d|dist-packages|/home/\w|/root/\w|shared object"),
    ("darwin", r"macosx[_-]\d\d_\d_\w{1,20}\.whl|\.macosx-\d\d"),
    ("linux", r"_x86_64\.whl|_aarch64\.whl|\.linux-(?:x86_64|aarch64)"),
    (
        "win32",
        r"win_amd64\.whl|\[WinError \d|\w\.exe\b|DLL load failed|\w\.dll\b|\w\.pyd\b|'nmake'|NMake Makefiles"
        r"|Microsoft Visual C|internal or external command|name of a cmdlet|不是内部或外部命令|-packages\\\w",
    ),
)
# ROCm's torch speaks of CUDA too, so NVIDIA comes last. Reports of other machines name ROCm and XPU to say "N/A".
_VENDOR_SIGNS: dict[VendorName, str] = {
    "ascend": r"(?<!named ')(?<!\w)torch_npu\b|torch-npu[ =]{1,2}\d|vllm_ascend|vllm-ascend|/Ascend/|Ascend ?[39]\d0"
    r"|libascend|libhccl|libatb|aclnn[A-Z]|\bE[A-Z]9999|NPU error|NPU out of memory|CANN [Vv]ersion|npu-smi|\(NPU\)"
    r"|HCCL (?:function )?error|\) ERR\d{5} |_C_ascend|bishengir",
    "rocm": r"\+rocm\d|/opt/rocm|HIP error|HIP out of memory|hipError[A-Z]|ROCm error|rocBLAS|libamdhip|libroc[a-z]"
    r"|libhip[a-z]|libhsa-|\bgfx\d{2,3}[\da]\b|c103hip|libtorch_hip|ROCM used to build PyTorch ?: \d|AMD Instinct"
    r"|detected platform rocm|HSA_STATUS_|MIOpen Error|No HIP GPUs|ROCm-capable|/dev/kfd|AMD Radeon (?:RX|PRO|AI)"
    r"|rocm_sdk|libamd_smi|amdsmi_wrapper|HIPBLAS_STATUS|miopenStatus|fault by GPU node|triton-rocm[ =]{1,2}\d",
    "xpu": r"\d\+xpu|XPU enabled|XPU out of memory|libsycl|libpti_|libur_|libze_|libtorch_xpu|/intel/oneapi|ipex_llm"
    r"|Intel\(R\) Arc|backend_with_compiler\.dll|intel-ext-pt-gpu|c10_xpu|detected platform xpu",
    "nvidia": r"\d\+cu1\d\d|NVIDIA-SMI|NVIDIA GeForce|NVIDIA [A-Z]\d\d|Tesla [A-Z]\d|libcudart|libcudnn|libcublas"
    r"|/usr/local/cuda|CUBLAS_STATUS|CUDNN_STATUS",
}


def agreed(values: Iterable[str]) -> str:
    """The one value that they all have. A thread may quote several machines."""
    distinct = set(values)
    return distinct.pop() if len(distinct) == 1 else ""


def find_interpreter(text: str, failures: Iterable[Failure]) -> Interpreter | None:
    stated = agreed(_PYTHON_STATED.findall(text))
    # The frames are those of the Python that failed, whatever else the text lists.
    paths = "\n".join(frame.path for failure in failures for frame in failure.frames)
    minors = _PYTHON_IN_PATH.findall(paths) or _PYTHON_IN_PATH.findall(text)
    minors = minors or ([] if stated or "supported wheel" in text else _PYTHON_IN_INSTALL.findall(text))
    from_paths = agreed("3." + "".join(groups) for groups in minors)
    version = stated if stated and (not from_paths or stated.startswith(from_paths + ".")) else from_paths
    if not version:
        return None
    return Interpreter(version=version, markers={"python_version": ".".join(version.split(".")[:2])})


def _platform(text: str) -> str:
    if _DRIVE.search(text):
        return "win32"
    searchable = Searchable(text)
    return next((platform for platform, signs in _PLATFORM_SIGNS if searchable.has(signs)), "")


def find_vendor(text: str) -> VendorName:
    searchable = Searchable(text)
    return next((vendor for vendor, signs in _VENDOR_SIGNS.items() if searchable.has(signs)), "")


def find_host(text: str) -> Host | None:
    systems = set(_OS_NAME.findall(text))
    name, rest, version = systems.pop() if len(systems) == 1 else ("", "", "")
    os_id = {"Red Hat": "rhel"}.get(name, name.lower())
    host = Host(
        platform="linux" if name else _platform(text),
        os_id=os_id,
        os_version=version,
        os_name=name + rest,
        package_manager=_MANAGERS.get(os_id, "dnf" if os_id else ""),
        # Before 3.9, `platform` gave the oldest glibc that Python itself needs.
        glibc=agreed(found for found in _GLIBC.findall(text) if int(found[2:]) >= 17),
        machine=agreed(_MACHINE.findall(text)),
    )
    return None if host == Host() else host


def _gpu(matrices: Matrices, words: list[str]) -> Gpu | None:
    """The longest run of leading words that names a GPU: the text may go straight on."""
    named = (find_gpu(matrices, " ".join(words[:count]), guess_memory=False) for count in range(len(words), 0, -1))
    return next(filter(None, named), None)


def _gpus(text: str, matrices: Matrices) -> tuple[Gpu, ...]:
    for pattern in _GPU_ROWS:
        by_index: dict[str, Gpu] = {}
        for _, match in zip(range(32), pattern.finditer(text)):
            gpu = None if match[1] in by_index else _gpu(matrices, match[2].split()[:7])
            if gpu:
                memory = (
                    _SMI_MEMORY.search(text, match.end(), match.end() + 200) if match.group().endswith("|") else None
                )
                by_index[match[1]] = gpu._replace(memory_total_mib=int(memory[1])) if memory else gpu
        if by_index:
            return tuple(by_index.values())
    return ()


def find_nvidia(text: str, matrices: Matrices) -> Nvidia | None:
    nvidia = Nvidia(driver=agreed(_DRIVER.findall(text)), gpus=_gpus(text, matrices))
    return nvidia if nvidia.driver or nvidia.gpus else None
