import json

from tests.support.environments import run_envcheck
from tools.write_rules_page import PAGE, page


def test_rules_are_listed_and_explained():
    listed = json.loads(run_envcheck("rules", "--format", "json").stdout)["rules"]
    assert {"torch-pairing", "import-failure", "log-signature"} <= {rule["id"] for rule in listed}
    assert "easy-install.pth" in run_envcheck("rules", "hidden-copy", "--lang", "zh").stdout
    assert "Source: https://" in run_envcheck("rules", "cuda-error-802").stdout


def test_an_unknown_rule_gets_near_matches():
    done = run_envcheck("rules", "torch-paring")
    assert done.returncode == 2
    assert "Did you mean torch-pairing" in done.stderr


def test_the_docs_page_is_current():
    assert PAGE.read_text(encoding="utf-8") == page(), "run `make docs`"
