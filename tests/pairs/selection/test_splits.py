"""Splits of small and growing libraries, named hold-outs, twins, and the early stop."""

import random
from collections import Counter
from dataclasses import replace

import pytest
from scripted_server import said, scripted
from support import make_function, make_result, run_stage

from codeio import CodeIOError, Project
from codeio.config.params import Params
from codeio.config.sources import IngestSettings, SelectSettings
from codeio.core.ids import make_id
from codeio.core.records import SPLITS, Function, Origin
from codeio.core.results import Counts
from codeio.pairs.selection.splits import split_of
from codeio.pairs.sources.reader import read_sources
from codeio.reasoning.validation.amounts import shortfalls
from codeio.stages.select import STAGE


def placed(function, path, source="lib"):
    origin = Origin(source, path, trusted=True)
    return replace(function, file_id=make_id(source, path), origin=origin)


def library(sizes, source="lib"):
    """Files with these numbers of functions, no two of which are alike."""
    functions = []
    for file, size in enumerate(sizes):
        for number in range(size):
            draw = random.Random(f"{source} {file} {number}").randrange
            body = " + ".join(f"x.a{draw(10**6)}" for _ in range(8))
            made = make_function(f"def f{number}(x):\n    return {body}\n", [], f"f{number}")
            functions.append(placed(made, f"m{file}.py", source))
    return functions


def run(root, functions, more=None, **settings):
    params = {"select": settings, "run": {"shards": 1}} | (more or {})
    inputs = {"execute": functions, "rewrite": []}
    inputs = {name: make_result(root, name, Function, f, params) for name, f in inputs.items()}
    return run_stage(root, STAGE, params, **inputs)


def splits(root, functions, more=None, **settings):
    return {f.id: f.split for f in run(root, functions, more, **settings).read(Function)}


@pytest.mark.parametrize("sizes", [[10], [24], [1] * 12, [3, 9], [40, 25, 18, 9, 9, 4, 2, 60]])
@pytest.mark.parametrize("source", "abcd")
def test_a_small_library_gets_every_split_near_its_share(tmp_path, sizes, source):
    found = Counter(splits(tmp_path, library(sizes, source)).values())
    assert found.total() == sum(sizes)
    for split, share in (("test", 0.15), ("validation", 0.05)):
        wanted = share * sum(sizes)
        assert max(1, wanted / 1.5 - 0.5) <= found[split] <= wanted * 1.5 + 1


def test_growth_moves_nothing_and_small_files_stay_whole(tmp_path):
    sizes = [1, 2, 3, 14] * 20
    before = splits(tmp_path, library(sizes))
    grown = library([size + 1 for size in sizes] + [5, 30])
    after = splits(tmp_path, grown)
    assert {id_: after[id_] for id_ in before} == before
    assert all(
        len({after[f.id] for f in grown if f.origin.path == f"m{n}.py"}) == 1 for n in (0, 2)
    )


def test_whole_files_are_never_parted(tmp_path):
    assert len(set(splits(tmp_path, library([24]), whole_files=True).values())) == 1


def test_a_function_moves_only_with_those_that_show_its_code(tmp_path):
    helpers = library([6])
    callers = [
        make_function(f"{h.code}def g(x):\n    return {h.entry_point}(x)\n", [], "g")
        for h in helpers
    ]
    functions = [replace(f, file_id=make_id(0)) for f in (*helpers[:5], *callers[:5])]
    found = splits(tmp_path, functions, test=0.2, validation=0.2, near_duplicate=None)
    assert set(found.values()) == {"train", "validation", "test"}
    assert [found[f.id] for f in helpers[:5]] == [found[f.id] for f in callers[:5]]


def test_named_files_and_sources_are_held_out_and_training_gives_way(tmp_path):
    own, other = library([4, 4, 4]), library([3], "other")
    caller = make_function(f"{other[0].code}def g(x):\n    return f0(x) * 2\n", [], "g")
    copy = replace(other[1], id="0" * 16, file_id="0" * 16, origin=own[0].origin)
    functions = [*own, *other, placed(caller, "m0.py"), copy]
    more = {"ingest": {"sources": ["lib", "../work/other"]}}
    found = splits(tmp_path, functions, more, test=["../work/other"], validation=["lib/m1.py"])
    expected = ["train"] * 4 + ["validation"] * 4 + ["train"] * 4 + ["test"] * 3
    assert found == {f.id: split for f, split in zip([*own, *other], expected, strict=True)}
    with pytest.raises(CodeIOError, match=r"select\.test: no function comes from m7\.py"):
        splits(tmp_path, own, test=["m1.py", "m7.py"])


JOIN = """def {name}({words}, sep=" "):
    kept = []
    for word in {words}:
        if not word:
            kept.append("''")
        elif word.isalnum():
            kept.append(word)
        else:
            kept.append("'" + word + "'")
    return {last}
"""


@pytest.mark.parametrize(
    ("last", "is_twin"),
    [('" ".join(w for w in kept)', True), ("sep.join(reversed(kept))", False)],
)
def test_a_twin_does_not_stand_in_another_split(tmp_path, last, is_twin):
    def joiner(name, words, last, separator):
        code, scope = JOIN.format(name=name, words=words, last=last), {}
        exec(code, scope)
        inputs = [{words: ["a", "", w], "sep": separator} for w in (name, "b c", "?")]
        made = make_function(code, [(given, scope[name](**given)) for given in inputs], name)
        return placed(made, f"{name}.py")

    both = [joiner("join", "words", "sep.join(kept)", "-"), joiner("line", "parts", last, " ")]
    share = next(
        share
        for share in (n / 20 for n in range(20))
        if len({split_of(f.file_id, SelectSettings(test=share, validation=0)) for f in both}) > 1
    )
    result = run(tmp_path, both, test=share, validation=0, whole_files=True)
    assert [d.reason for d in result.drops()] == ["has a twin in another split"] * is_twin
    assert "train" in {f.split for f in result.read(Function)}
    caller = make_function(f"{both[0].code}def g(x):\n    return join(x).upper()\n", [], "g")
    found = splits(tmp_path, [*both, caller], test=["line.py"], validation=0)
    assert len(found) == (1 if is_twin else 3) and found[both[1].id] == "test"


def test_renaming_a_folder_changes_no_id_and_a_name_keeps_the_released_ones(tmp_path):
    def ids(*sources):
        return [file.id for file in read_sources(IngestSettings(sources=sources), tmp_path)]

    for folder in ("tools", "more"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "a.py").write_text(f"def {folder}(n):\n    return n\n")
    before = ids("tools", "more")
    (tmp_path / "tools").rename(tmp_path / "tools-main")
    (tmp_path / "more" / "a.py").write_text("def more(n):\n    return -n\n")
    assert ids("tools-main", "more") == before and len(set(before)) == 2
    assert ids({"location": "tools-main", "name": "tools"}) == [make_id("path", "tools", "a.py")]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"gate": {"min_functions": 50}}, "gate.min_functions is 50, and select kept 12"),
        ({"gate": {"min_samples": 50}}, "the train split allows at most"),
        ({"select": {"whole_files": True}}, "No function is in"),
        ({"train": {"dataset": "codeio"}, "generate": {"prompts": 4}}, "generate.prompts allows"),
        ({"train": {"dataset": "grounded"}, "ground": {"use": "never"}}, "ground.use is never"),
    ],
)
def test_what_would_fail_later_is_known_at_select(tmp_path, settings, cause):
    pairs = make_function("", [({"x": 1}, 2)]).pairs
    result = run(tmp_path, [replace(f, pairs=pairs) for f in library([12])], settings)
    with pytest.raises(CodeIOError, match=cause):
        STAGE.check(Params.model_validate(settings), tmp_path, result)


def test_generated_programs_do_not_hide_a_librarys_empty_split():
    counts = Counts(100, tallies=Counter({f"{split} programs": 30 for split in SPLITS}))
    counts.tallies["train pairs"] = 100
    programs = {"location": "programs", "kind": "generated", "cap": 100}
    alone, beside = (
        Params.model_validate({"ingest": {"sources": [programs, *more]}}) for more in ([], ["lib"])
    )
    assert not list(shortfalls(alone, counts))
    assert "No function came from lib" in next(shortfalls(beside, counts))
    counts.tallies.update({"train functions": 9, "test functions": 1})
    assert "No function is in validation" in next(shortfalls(Params(), counts))


def test_a_split_of_programs_alone_will_do_if_no_real_function_is_asked_of_it():
    tallies = Counter({f"{split} programs": 30 for split in SPLITS})
    tallies.update({"train functions": 9, "validation functions": 1, "train pairs": 100})
    params = Params.model_validate({"evaluate": {"test_questions": {"generated": 10}}})
    assert not list(shortfalls(params, Counts(100, tallies=tallies)))
    assert "No function is in test" in next(shortfalls(Params(), Counts(100, tallies=tallies)))
    del tallies["test programs"]
    assert "No function is in test" in next(shortfalls(params, Counts(100, tallies=tallies)))


def test_a_doomed_run_stops_at_select_and_the_teacher_is_not_asked(tmp_path):
    (tmp_path / "one.py").write_text("def double(n: int):\n    return 2 * n\n")
    (tmp_path / "params.yaml").touch()
    settings = {"run.shards": 1, "ingest.sources": [{"location": "one.py", "trusted": True}]}
    with (
        scripted(lambda _: said("Paid for.")) as server,
        Project(tmp_path, settings | {"teacher": server.settings()}) as project,
    ):
        for stage in project.upstream("select"):
            project.run(stage)
        with pytest.raises(CodeIOError, match=r"(?s)No function is in validation.*\| split"):
            project.run("select")
        with pytest.raises(CodeIOError, match="stops here"):
            project.run("generate")
        assert "| train " in project.summary("select")
    assert server.seen == []


def test_a_student_of_ours_with_no_record_stops_the_run(tmp_path):
    pairs = make_function("", [({"x": 1}, 2)]).pairs
    result = run(tmp_path, [replace(f, pairs=pairs) for f in library([12])])
    (tmp_path / "old/checkpoints/step-4").mkdir(parents=True)
    settings = {"train": {"model": "old/checkpoints/step-4"}}
    STAGE.check(Params.model_validate(settings), tmp_path, result)  # Anyone's model, so far.
    (tmp_path / "old/training.json").touch()
    with pytest.raises(CodeIOError, match=r"no trained_on\.parquet"):
        STAGE.check(Params.model_validate(settings), tmp_path, result)
