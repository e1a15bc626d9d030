from envcheck import checker
from envcheck.plan import merge
from tests.support.snapshots import MATRICES, dist, snapshot


def test_warming_up_plans_no_repair(monkeypatch):
    broken, planned = snapshot(dist("webapp", "1.0", "absent")), []
    monkeypatch.setattr(merge, "make_plan", lambda facts, findings, *_: planned.extend(findings))
    checker._warm_up(broken, MATRICES)
    assert checker.findings_of(broken, MATRICES) and not planned
