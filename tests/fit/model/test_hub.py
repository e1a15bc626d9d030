"""`fit --online` with the real huggingface_hub, against a server on loopback that answers as the Hub does."""

import contextlib
import http.server
import json
import os
import re
import subprocess
import sys
import threading

import pytest

from envcheck.fit.model import hub
from tests.support.environments import UV
from tests.support.models import LLAMA_8B, TINY, llama_tensors, run_in_process, write_model

TOKEN = "hf_made_up_for_this_test"


class Handler(http.server.BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def answer(self, status, **headers):
        self.send_response(status)
        for name, value in {"Content_Length": 0, **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()

    def do_GET(self):
        server = self.server
        server.asked.append(self.path)
        stored, model, name = re.fullmatch(r"(/stored)?/(.+)/resolve/main/(.+)", self.path).groups()
        file = server.folder / model / name
        if model == "acme/busy":
            return self.answer(503)
        if not file.parent.is_dir():
            return self.answer(401, X_Error_Code="RepoNotFound")
        if model == "acme/gated" and self.headers["Authorization"] != f"Bearer {TOKEN}":
            return self.answer(401, X_Error_Code="GatedRepo")
        if not file.is_file():
            return self.answer(404, X_Error_Code="EntryNotFound")
        if name.endswith(".safetensors") and not stored:
            return self.answer(302, Location=f"/stored{self.path}")
        last = server.honours_range and re.fullmatch(r"bytes=0-(\d+)", self.headers["Range"] or "")
        left = min(int(last[1]) + 1, file.stat().st_size) if last else file.stat().st_size
        self.answer(206 if last else 200, Content_Length=left)
        with file.open("rb") as source, contextlib.suppress(OSError):
            while left and (chunk := source.read(min(left, 2**16))):
                self.wfile.write(chunk)
                left -= len(chunk)
                server.sent += len(chunk)
        return None


@pytest.fixture
def server(tmp_path, monkeypatch):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.folder, server.asked, server.sent, server.honours_range = tmp_path / "hub", [], 0, True
        for name in [name for name in os.environ if name.startswith(("HF_", "HUGGING", "TRANSFORMERS_"))]:
            monkeypatch.delenv(name)
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HF_HOME", str(tmp_path / "home"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def fit(capsys, env):
    def answer(model, *options):
        options = ("--python", env.python, "--gpu", "4090", "--max-model-len", "2048", "--format", "json", *options)
        status, output, errors = run_in_process(capsys, "fit", model, *options)
        return errors if status == 2 else json.loads(output)

    return answer


@pytest.mark.parametrize("honours_range", [True, pytest.param(False, marks=pytest.mark.heavy)])
def test_the_answer_is_that_of_the_folder_and_no_weights_or_code_are_taken(server, fit, tmp_path, honours_range):
    folder = write_model(server.folder / "acme/large", LLAMA_8B, llama_tensors(LLAMA_8B), shards=2)
    (folder / "modeling.py").write_text("raise SystemExit")
    server.honours_range = honours_range
    online, local = fit("acme/large", "--online"), fit(folder)
    assert online["launch"] == "vllm serve acme/large --max-model-len 2048"
    assert (online["weights_from"], online["kv_tokens"]) == ("safetensors", local["kv_tokens"])
    # Without ranges, what the sockets' buffers hold is sent before the client hangs up.
    assert server.sent < (100_000 if honours_range else 100_000_000)
    assert all(path.endswith((".json", ".safetensors")) for path in server.asked)
    assert not (tmp_path / "home").exists()


def test_nothing_is_fetched_without_the_flag_or_for_a_model_that_is_here(server, fit):
    folder = write_model(server.folder / "acme/small", TINY)
    assert "Add --online" in fit("acme/small")
    assert fit(folder, "--online")["verdict"] == "fits"
    assert "does not exist" in fit("/no/such/folder", "--online")
    assert server.asked == []


def test_a_gated_model_needs_the_users_token(server, fit, monkeypatch):
    folder = write_model(server.folder / "acme/gated", TINY)
    (folder / "quantize_config.json").write_text('{"bits": 4}')
    assert "acme/gated is gated" in fit("acme/gated", "--online")
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    answer = fit("acme/gated", "--online")
    assert (answer["weights_from"], answer["weights_bytes"]) == ("config", fit(folder)["weights_bytes"])
    assert [item["what"] for item in answer["skipped"]] == ["safetensors"]
    assert TOKEN not in json.dumps(answer)


def test_an_unknown_model_is_named(server, fit):
    assert "127.0.0.1 has no model named acme/absent" in fit("acme/absent", "--online")


@pytest.mark.heavy
def test_every_other_failure_has_its_cause(server, fit, monkeypatch):
    (server.folder / "acme/gguf").mkdir(parents=True)
    assert "acme/gguf has no config.json" in fit("acme/gguf", "--online")
    assert "refused the request for acme/busy (HTTP 503)" in fit("acme/busy", "--online")
    (write_model(server.folder / "acme/page", TINY) / "config.json").write_text("<html>Sign in</html>")
    assert "acme/page/config.json is not valid JSON" in fit("acme/page", "--online")
    (write_model(server.folder / "acme/cut", TINY) / "model.safetensors").write_text("<html>Sign in</html>")
    assert "could not be read" in fit("acme/cut", "--online")["skipped"][0]["why"]
    server.shutdown()
    server.server_close()
    assert "could not be reached" in fit("acme/absent", "--online")
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert "HF_HUB_OFFLINE" in fit("acme/absent", "--online")


@pytest.fixture
def without_own_copy(monkeypatch):
    find = hub.importlib.util.find_spec
    monkeypatch.setattr(hub.importlib.util, "find_spec", lambda name: None if name == "huggingface_hub" else find(name))


def test_a_missing_or_broken_library_is_named(server, fit, env, without_own_copy, tmp_path, monkeypatch):
    assert "pip install huggingface_hub" in fit("acme/small", "--online")
    env.add("huggingface-hub", "0.20.0", {"huggingface_hub/__init__.py": "import requests"})
    for name in ("requests.py", "__future__.py"):
        (tmp_path / name).write_text("raise SystemExit('the working folder was imported')")
    monkeypatch.chdir(tmp_path)
    assert "No module named 'requests'" in fit("acme/small", "--online")


@pytest.mark.heavy
@pytest.mark.parametrize("release", ["0.14.1", "0.23.5", "0.36.0", "1.0.1"])
def test_the_checked_environments_copy_serves(server, fit, env, without_own_copy, release):
    if release.startswith("1") and sys.version_info < (3, 9):
        pytest.skip("it needs a newer Python")
    subprocess.run([UV, "pip", "install", "-q", "--python", env.python, f"huggingface-hub=={release}"], check=True)
    write_model(server.folder / "acme/small", TINY, llama_tensors(TINY))
    write_model(server.folder / "acme/gated", TINY)
    assert fit("acme/small", "--online")["weights_from"] == "safetensors"
    assert "is gated" in fit("acme/gated", "--online")
    assert "has no model named" in fit("acme/absent", "--online")


@pytest.mark.heavy
def test_a_real_model(fit, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HOME", str(tmp_path / "home"))
    monkeypatch.delenv("HF_HUB_CACHE", raising=False)
    answer = fit("HuggingFaceTB/SmolLM2-135M-Instruct", "--online")
    if "could not be reached" in answer:
        pytest.skip(answer)
    # As the safetensors library counts the downloaded file.
    assert (answer["weights_from"], answer["weights_bytes"]) == ("safetensors", 2 * 134_515_008)
