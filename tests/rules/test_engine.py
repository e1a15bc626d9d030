from envcheck.model.finding import Finding, Fold
from envcheck.model.text import say
from envcheck.rules.engine import fold, in_order, is_ignored


def finding(rule_id, severity="warning", packages=("left",), **fields):
    return Finding(severity, packages, say(rule_id), id=rule_id, **fields)


def test_a_consequence_becomes_evidence_and_hands_over_its_weight():
    symptom = finding("symptom", "error", explains=True)
    (cause,) = fold([symptom, finding("cause", folds=(Fold("symptom", ("left",)),))])
    assert (cause.id, cause.severity, cause.explains, cause.evidence) == ("cause", "error", True, (symptom.summary,))


def test_a_note_never_hides_an_alarm():
    assert len(fold([finding("cause", "note", folds=(Fold("*"),)), finding("symptom")])) == 2


def test_findings_that_select_each_other_leave_the_earlier():
    assert [item.id for item in fold([finding(name, folds=(Fold("*"),)) for name in "abc"])] == ["a"]


def test_what_explains_the_error_comes_before_severity():
    ordered = in_order([finding("note", "note"), finding("error", "error"), finding("cause", explains=True)])
    assert [item.id for item in ordered] == ["cause", "error", "note"]


def test_ignoring_by_rule_or_by_package():
    subject = finding("rule", packages=("flash-attn",))
    assert is_ignored(subject, ["rule"])
    assert is_ignored(subject, ["rule:Flash_Attn"])
    assert not is_ignored(subject, ["rule:torch", "other"])
