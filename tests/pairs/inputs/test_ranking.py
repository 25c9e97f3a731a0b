import itertools
import json

from codeio.pairs.inputs.ranking import best_first
from codeio.pairs.inputs.trials import Trial


def trial(given, output, lines):
    return Trial(json.dumps({"xs": given}), json.dumps(output), lines, frozenset({1}), frozenset())


def test_a_third_of_the_pairs_need_the_code_although_others_are_shorter():
    plain = [trial([n, 90], n, 5) for n in range(20, 30)]
    telling = [trial([n, 90], n + 35, 30) for n in range(30, 34)]
    chosen = list(itertools.islice(best_first(plain + telling, 6, 20, True), 6))
    assert [each in telling for each in chosen] == [False] * 4 + [True] * 2
