import random
import sys
from pathlib import Path

from envcheck.knowledge.history import LibraryHistory
from tools.compare_history import draw_pairs, outcomes, real_answers

LINES = "\n=read\t1.0\t2.0\njson\t0- whole\t= dumps ghost extra ?extra>other ?maybe\t0-1 loads gone\nnowhere\t0-\t= a\n"


def test_every_pair_that_is_drawn_is_accounted_for():
    drawn = draw_pairs(LibraryHistory("json", LINES), "2.0", random.Random(), 9)
    answers = real_answers(Path(sys.prefix), [pair[:2] for pair in drawn])
    assert {pair.name: outcome for pair, outcome in outcomes(drawn, answers, 9)} == {
        "dumps": "agrees",
        "gone": "agrees",
        "ghost": "differs",
        "loads": "differs",
        "extra": "conditional",
        "maybe": "unknown",
        "a": "untold",
    }
