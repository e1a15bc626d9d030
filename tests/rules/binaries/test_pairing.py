import pytest

from envcheck.knowledge.releases import releases
from envcheck.model.distribution import Distribution
from envcheck.model.gpu import Gpu
from envcheck.model.host import Host
from envcheck.model.nvidia import Nvidia
from envcheck.model.remedy import Remove, Require
from envcheck.model.sections import PARTIAL
from envcheck.model.snapshot import Snapshot
from envcheck.rules.binaries.pairing import torch_pairing
from envcheck.rules.facts import Facts
from tests.support.snapshots import MATRICES, alarms, dist, findings, interpreter, report, snapshot

LINUX = Host(platform="linux", machine="x86_64", glibc="2.35")
A10 = Nvidia("535.104.05", (Gpu("A10", "8.6"),))
FLASH_WHEEL = "file:///srv/flash_attn-2.5.8%2Bcu122torch{}cxx11abi{}-cp310-cp310-linux_x86_64.whl"


def built(name, version, build, *requires, **fields):
    return dist(name, version, *requires, build=build, **fields)


def from_log(**versions):
    listed = tuple(Distribution(name.replace("_", "-"), version) for name, version in versions.items())
    return Snapshot("log").with_section("distributions", listed, PARTIAL)


def pairing(*distributions, **sections):
    return findings(snapshot(*distributions, host=LINUX, **sections), "torch-pairing")


def installs(finding):
    """What the finding's last command installs."""
    words = finding["commands"][-1].replace("'", "").split()
    return [word for word in words if "=" in word or ">" in word]


TORCH_212 = built("torch", "2.1.2", "cu121")
TORCH_251 = built("torch", "2.5.1", "cu124")
VLLM_040 = dist("vllm", "0.4.0.post1", "torch==2.1.2", "xformers==0.0.23.post1")
XFORMERS_212 = built("xformers", "0.0.23.post1", "cu121", "torch==2.1.2", built_for_torch="2.1.2")
VISION_212 = built("torchvision", "0.16.2", "cu121", "torch==2.1.2")


def test_an_old_torchvision_follows_torch():
    answer = report(snapshot(TORCH_212, built("torchvision", "0.15.1+cu118", "cu118", "torch==2.0.0"), host=LINUX))
    (finding,) = alarms(answer)
    assert (finding["severity"], finding["packages"]) == ("error", ["torchvision", "torch"])
    assert finding["summary"] == "torchvision 0.15.1+cu118 was built for torch 2.0.0, but 2.1.2 is installed"
    assert answer["plan"]["commands"] == ["/srv/venv/bin/python -m pip install torchvision==0.16.2"]


def test_torch_moved_from_under_vllm_is_one_finding_and_goes_back():
    answer = report(snapshot(TORCH_251, VLLM_040, XFORMERS_212, VISION_212, host=LINUX))
    (finding,) = alarms(answer)
    assert finding["packages"] == ["torch", "vllm", "torchvision", "xformers"]
    assert answer["plan"]["commands"] == ["/srv/venv/bin/python -m pip install torch==2.1.2"]


def test_a_companion_that_moved_with_torch_goes_back_with_it():
    (finding,) = pairing(TORCH_251, VLLM_040, XFORMERS_212, built("torchvision", "0.20.1", "cu124", "torch==2.5.1"))
    assert installs(finding) == ["torch==2.1.2", "torchvision==0.16.2"]


def test_keeping_torch_moves_vllm_and_what_it_pins():
    (finding,) = alarms(report(snapshot(TORCH_251, VLLM_040, XFORMERS_212, host=LINUX), keep=["torch"]))
    assert {"vllm==0.7.3", "xformers==0.0.28.post3"} <= set(installs(finding))


def test_a_replacement_is_the_one_that_vllm_pins():
    vllm = dist("vllm", "0.7.3", "torch==2.5.1", "xformers==0.0.28.post3")
    (finding,) = alarms(report(snapshot(TORCH_251, vllm, XFORMERS_212, host=LINUX)))
    assert installs(finding) == ["xformers==0.0.28.post3"]


def test_the_cuda_build_is_kept():
    (finding,) = pairing(
        built("torch", "2.1.2+cu118", "cu118"), built("torchaudio", "2.0.2+cu118", "cu118", "torch==2.0.1")
    )
    assert installs(finding) == ["torchaudio==2.1.2+cu118"]
    vllm = built("vllm", "0.4.0.post1+cu118", "cu118", "torch==2.1.2")
    (finding,) = pairing(built("torch", "2.5.1+cu118", "cu118"), vllm)
    assert installs(finding) == ["torch==2.1.2+cu118"]


def test_other_unmet_requirements_are_not_swallowed():
    torch = built("torch", "2.1.2", "cu121", "filelock")
    vision = built("torchvision", "0.15.1", "cu117", "torch==2.0.0", "filelock")
    answer = report(snapshot(torch, vision, dist("trainer", "1.0", "torch>=2.4"), host=LINUX))
    assert sorted(f["packages"][0] for f in alarms(answer)) == ["filelock", "torch", "torchvision"]


def test_what_only_the_outgoing_torch_needs_is_folded():
    torch = built("torch", "2.5.1", "cu124", "triton==3.1.0", "nvidia-cudnn-cu12==9.1.0.70")
    left_behind = (dist("triton", "2.1.0"), dist("nvidia-cudnn-cu12", "8.9.2.26"))
    answer = report(snapshot(torch, VLLM_040, XFORMERS_212, *left_behind, host=LINUX))
    assert len(alarms(answer)) == 1
    assert answer["plan"]["commands"] == ["/srv/venv/bin/python -m pip install torch==2.1.2"]


def test_another_patch_release_is_only_a_warning():
    (finding,) = pairing(TORCH_212, built("torchvision", "0.16.1", "cu121", "torch==2.1.1"))
    assert (finding["severity"], installs(finding)) == ("warning", ["torchvision==0.16.2"])


def test_a_torch_newer_than_the_tables_leaves_the_release_to_the_installer():
    (finding,) = pairing(built("torch", "9.0.0", "cu121"), VISION_212)
    assert installs(finding) == ["torchvision>0.16.2", "torch==9.0.0"]


def test_an_undeclared_pin_comes_from_the_tables():
    (finding,) = pairing(TORCH_251, dist("vllm", "0.2.5", "torch>=2.1.1"))
    assert installs(finding) == ["torch==2.1.2"]
    (finding,) = pairing(built("torch", "2.10.0", "cu128"), built("torchaudio", "2.11.0", "cu130"))
    assert installs(finding) == ["torchaudio==2.10.0"]


def test_pip_torch_over_condas_torchvision():
    vision = dist("torchvision", "0.15.2", "torch", installer="conda", conda_name="torchvision")
    (finding,) = pairing(TORCH_212, vision)
    assert finding["severity"] == "warning"


@pytest.mark.parametrize(
    ("torch", "companion", "severity", "cure"),
    [
        (("2.1.2+cu118", "cu118"), ("torchvision", "0.16.2", "cu121"), "error", "torchvision==0.16.2+cu118"),
        (("2.5.1+cu121", "cu121"), ("torchaudio", "2.5.1", "cu124"), "error", "torchaudio==2.5.1+cu121"),
        (("2.15.0", "cu132"), ("torchaudio", "2.11.0", "cu130"), "error", "torchaudio==2.11.1"),
        (("2.13.0+cpu", "cpu"), ("torchvision", "0.28.0", "cu130"), "error", "torchvision==0.28.0+cpu"),
        (("2.6.0+rocm6.1", "rocm6.1"), ("torchvision", "0.21.0", "cu124"), "error", "torchvision==0.21.0+rocm6.1"),
        (("2.1.2", "cu121"), ("torchvision", "0.16.2+cpu", "cpu"), "note", "torchvision==0.16.2"),
        (("2.1.2+cu118", "cu118"), ("vllm", "0.4.0.post1", ""), "warning", "torch==2.1.2"),
    ],
)
def test_builds_that_disagree(torch, companion, severity, cure):
    (finding,) = pairing(built("torch", *torch), built(*companion), interpreter=interpreter("3.11.9"))
    assert (finding["severity"], installs(finding)) == (severity, [cure])


def test_the_default_build_of_the_same_release_needs_the_other_one_gone_first():
    (finding,) = pairing(TORCH_212, built("torchvision", "0.16.2+cu118", "cu118", "torch==2.1.2"))
    assert [command.split(" -m pip ")[1] for command in finding["commands"]] == [
        "uninstall -y torchvision",
        "install torchvision==0.16.2",
    ]


def unfolded(*distributions, **sections):
    """The rule's one finding, before a rule about the hardware takes it in."""
    (finding,) = torch_pairing(Facts(snapshot(*distributions, host=LINUX, **sections), MATRICES))
    return finding


def test_beside_a_gpu_the_cpu_torch_is_replaced():
    finding = unfolded(built("torch", "2.1.2+cpu", "cpu"), VISION_212, nvidia=A10)
    assert (finding.remedies, finding.alternatives) == ((Remove("torch"), Require("torch", "==2.1.2", "cu121")), ())


def test_a_repair_never_needs_a_newer_driver():
    old = Nvidia("470.82.01", (Gpu("T4", "7.5"),))
    finding = unfolded(built("torch", "2.1.2+cu118", "cu118"), dist("vllm", "0.4.0.post1"), nvidia=old)
    (step,) = finding.remedies
    assert (step.text.values["build"], finding.alternatives) == ("cu118", ())


@pytest.mark.parametrize(
    "flash",
    [
        dist("flash-attn", "2.5.8", "torch", source=FLASH_WHEEL.format("2.3", "FALSE")),
        dist("flash-attn", "2.5.8+cu122torch2.3cxx11abifalse", "torch"),
        dist("flash-attn", "2.5.8", "torch", source=FLASH_WHEEL.format("2.5", "TRUE")),
    ],
)
def test_flash_attn_is_rebuilt_in_a_release_that_has_a_wheel_for_this_torch(flash):
    (finding,) = pairing(TORCH_251, flash)
    assert finding["severity"] == "error"
    assert "--no-build-isolation" in finding["commands"][-1]
    assert installs(finding)[0].startswith("flash-attn==2.8.3")


def test_any_wheel_named_for_another_torch():
    (finding,) = pairing(TORCH_251, dist("torch-scatter", "2.1.2+pt21cu121"))
    assert finding["summary"] == "torch-scatter 2.1.2+pt21cu121 was built for torch 2.1, but 2.5.1 is installed"


def test_a_vendors_torch_is_never_moved():
    answer = report(snapshot(dist("torch", "2.3.0a0+6ddf5cf85e.nv24.4", build="cu124"), VISION_212, host=LINUX))
    (finding,) = alarms(answer)
    assert (finding["id"], answer["plan"]["commands"]) == ("torch-pairing", [])
    assert "from the same place" in answer["plan"]["manual"][0]


@pytest.mark.parametrize(
    "stack",
    [
        (TORCH_212, VLLM_040, XFORMERS_212, VISION_212),
        (built("torch", "2.5.1+cu121", "cu121"), built("torchvision", "0.20.1", "cu124", "torch==2.5.1")),
        (built("torch", "2.7.0+cu128", "cu128"), dist("vllm", "0.9.0", "torch==2.7.0")),
        (built("torch", "2.14.0", "cu130"), built("torchaudio", "2.11.1", "cu132", "torch>=2.11")),
        (built("torch", "2.16.0", "cu132"), built("torchvision", "0.29.2", "cu132", "torch>=2.14.0")),
        (TORCH_212, built("torchaudio", "2.1.2+cpu", "cpu", "torch==2.1.2")),
        (TORCH_251, dist("flash-attn", "2.5.8", "torch")),
        (TORCH_251, dist("flash-attn", "2.5.8", "torch", source=FLASH_WHEEL.format("2.5", "FALSE"))),
        (built("torch", "2.7.1", "cu126"), dist("flash-attn", "2.8.3+cu12torch2.7cxx11abifalse")),
        (built("torch", "2.11.0+cu128", "cu128"), built("xformers", "0.0.35", "cu128", built_for_torch="2.10.0")),
        (dist("torch", "2.3.0a0+6ddf5cf85e.nv24.4"), dist("torchvision", "0.18.0a0", "torch")),
        (built("torch", "2.1.0a0+cxx11.abi", "xpu"), dist("torchvision", "0.16.0a0+cxx11.abi", "torch")),
        (dist("torch", "2.6.0.dev20241112+cu121"), dist("torchvision", "0.20.0.dev20241112+cu121", "torch")),
        (built("torch", "2.5.1+cpu", "cpu"), dist("torch-npu", "2.5.1"), dist("vllm", "0.9.1", "torch==2.7.0")),
        (built("torch", "2.4.0+rocm6.1", "rocm6.1"), dist("vllm", "0.6.4", "torch==2.5.1")),
        (TORCH_251, dist("vllm", "0.6.3", "torch==2.4.0", kind="editable", source="/srv/vllm")),
        (dist("torch", "2.3.1", installer="conda"), dist("torchvision", "0.16.1", "torch", installer="conda")),
        (built("torch", "9.0.0", "cu150"), built("torchvision", "9.0.0", "cu150", "torch")),
        (dist("torch", "unknown"), VISION_212),
        (VISION_212,),
    ],
    ids=lambda stack: " ".join(f"{package.name}-{package.version}" for package in stack),
)
def test_quiet(stack):
    assert pairing(*stack) == []


def test_every_published_pair_is_quiet_when_read_from_a_log():
    for name in ("torchvision", "torchaudio", "xformers", "vllm"):
        for version, known in releases(MATRICES, name).items():
            pin = known.pins["torch"]
            if pin.startswith("==") and not pin.endswith("*"):
                assert findings(from_log(torch=pin[2:], **{name: version}), "torch-pairing") == [], (name, version)


@pytest.mark.parametrize(
    ("versions", "cure"),
    [
        ({"torch": "2.1.2", "torchvision": "0.15.1+cu118"}, ["torchvision==0.16.2"]),
        ({"torch": "2.5.1+cu124", "vllm": "0.4.0.post1", "numpy": "1.26.4"}, ["torch==2.1.2"]),
        # An unseen numpy is bounded for the older torch, so vllm is named, to stay.
        ({"torch": "2.5.1+cu124", "vllm": "0.4.0.post1"}, ["torch==2.1.2", "vllm==0.4.0.post1"]),
        ({"torch": "2.1.2+cu118", "torchvision": "0.16.2"}, ["torchvision==0.16.2+cu118"]),
        ({"torch": "2.15.0", "torchaudio": "2.11.0"}, ["torchaudio==2.11.1"]),
        ({"torch": "2.5.1", "triton": "3.2.0"}, ["triton==3.1.0"]),
        ({"torch": "2.5.1+cu124", "nvidia_cudnn_cu12": "8.9.2.26"}, ["nvidia-cudnn-cu12==9.1.0.70"]),
    ],
)
def test_versions_from_a_log(versions, cure):
    (finding,) = findings(from_log(**versions), "torch-pairing")
    assert installs(finding) == cure


@pytest.mark.parametrize(
    "versions",
    [
        {"torch": "2.1.2", "torchvision": "0.16.1"},
        {"torch": "2.1.2", "xformers": "0.0.23.post1+cu118"},
        {"torch": "2.5.1", "nvidia_cudnn_cu12": "8.9.2.26"},
        {"torch": "2.4.0a0+git1234", "torchvision": "0.16.2"},
        {"torch": "2.5.1", "triton": "3.2.0+git35c6c7c6"},
    ],
)
def test_a_log_that_leaves_room_for_doubt_is_quiet(versions):
    assert findings(from_log(**versions), "torch-pairing") == []


@pytest.mark.parametrize(
    ("wheel", "severity"),
    [
        (dist("triton", "3.2.0"), "warning"),
        (dist("triton", "3.1.1"), None),
        (dist("nvidia-cudnn-cu12", "8.9.2.26"), "error"),
        (dist("nvidia-cudnn-cu12", "9.5.1.17"), None),
    ],
    ids=lambda value: getattr(value, "version", value),
)
def test_the_wheels_that_torch_was_built_with(wheel, severity):
    torch = built("torch", "2.5.1", "cu124", "triton==3.1.0", "nvidia-cudnn-cu12==9.1.0.70")
    assert [finding["severity"] for finding in pairing(torch, wheel)] == ([severity] if severity else [])


def test_a_nightlys_triton_is_taken_away_before_the_right_one_comes():
    (finding,) = pairing(built("torch", "2.5.1", "cu124", "triton==3.1.0"), dist("pytorch-triton", "3.3.0+git96316ce5"))
    assert [command.split(" -m pip ")[1] for command in finding["commands"]] == [
        "uninstall -y pytorch-triton",
        "install triton==3.1.0",
    ]


def test_installed_files_give_the_build_that_metadata_hides(env):
    env.add("torch", "2.1.2", {"torch/version.py": "__version__ = '2.1.2+cu121'\ncuda = '12.1'\n"})
    files = {"torchaudio/version.py": "__version__ = '2.1.2+cu118'\n"}
    env.add("torchaudio", "2.1.2", files, requires=["torch==2.1.2"])
    (finding,) = [found for found in env.check()["findings"] if found["id"] == "torch-pairing"]
    assert finding["summary"] == "torchaudio 2.1.2 is built for cu118, but torch 2.1.2 for cu121"
