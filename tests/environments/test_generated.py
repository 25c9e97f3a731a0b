import pytest

from codeio.config.sources import SelectSettings
from codeio.environments import generated
from codeio.environments.rows import Choice, true_answer
from codeio.pairs.selection.shapes import shape_of
from codeio.pairs.selection.splits import split_of
from codeio.rewards.reward import score


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(generated, "BLOCK", 12)


def test_a_block_is_true_and_depends_on_its_seed_and_number_alone():
    rows = generated.block(Choice(), 0, 1)
    assert len(rows) == 12 and all(score(row, true_answer(row), {}) for row in rows)
    assert {row["direction"] for row in rows} == {"input", "output"}
    assert len({row["level"] for row in rows}) > 2
    for other in (generated.block(Choice(), 0, 2), generated.block(Choice(), 1, 1)):
        assert not {row["id"] for row in rows} & {row["id"] for row in other}
    assert generated.block(Choice(), 0, 1) == rows


@pytest.mark.parametrize("split", ["train", "test"])
def test_the_level_direction_and_split_are_those_asked_for(split):
    rows = generated.block(Choice(level=2, direction="output", split=split), 0, 0)
    found = {
        (row["level"], row["direction"], split_of(shape_of(row["code"]), SelectSettings()))
        for row in rows
    }
    assert found == {(2, "output", split)}
