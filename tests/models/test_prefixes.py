import pytest
import torch
import transformers

from codeio.config.teacher import ModelSettings
from codeio.core.records import Message
from codeio.models import Request, open_client
from codeio.models.backends.base import KeyedRequest
from codeio.models.backends.in_process import kv_cache
from codeio.models.backends.in_process.decoding import Decoder, Repetition
from codeio.models.backends.in_process.loaded_model import LoadedModel
from codeio.models.likelihood import Continuation, likelihoods
from codeio.models.prefixes import Tree, reads_trees, rows

SMALL = {"vocab_size": 200, "hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}


@pytest.fixture
def lively(student):
    """The tiny model, with weights large enough for each token to depend on all before it."""
    model = transformers.AutoModelForCausalLM.from_pretrained(student).requires_grad_(False)
    for name, weight in model.named_parameters():
        weight *= 30 if "proj" in name else 1
    tokenizer = transformers.AutoTokenizer.from_pretrained(student)
    loaded = LoadedModel(ModelSettings(), model, tokenizer)
    loaded.keep_prefixes()
    return loaded


def count_tokens(loaded):
    read = []
    loaded.model.get_input_embeddings().register_forward_hook(
        lambda _module, given, _output: read.append(given[0].numel())
    )
    return read


def test_a_tree_holds_a_common_beginning_once():
    tree = Tree([[1, 2, 3, 4], [1, 2, 5], [1, 2, 3], [6, 2]])
    assert tree.ids == [1, 2, 3, 4, 5, 6, 2]
    assert tree.paths == [[0, 1, 2, 3], [0, 1, 4], [0, 1, 2], [5, 6]]


def test_a_functions_sequences_share_a_row():
    sequences = [[0] + [code] * 300 + [n] * 50 for n in range(3) for code in (1, 2)]
    assert list(rows(sequences)) == [[0, 2, 4], [1, 3, 5]]


def test_shared_and_cached_reading_gives_the_likelihoods_of_separate_passes(lively):
    texts = [
        Continuation((Message("user", f"{'code ' * 40}{name} of {n}?"),), "It is", f" {answer}.")
        for name in ("f", "g")
        for n in (1, 22)
        for answer in ("one", "two hundred")
    ]
    read = count_tokens(lively)
    shared = likelihoods(lively, texts)
    first, again = sum(read), likelihoods(lively, texts)
    assert sum(read) - first < 30 < first < 150
    for text, *found in zip(texts, shared, again, strict=True):
        given = lively.prompt(text.messages) + text.prefill
        ids = torch.tensor([lively.encode(given + text.text)["input_ids"]])
        labels = ids.clone()
        labels[:, : len(lively.encode(given)["input_ids"])] = -100
        loss = lively.model(input_ids=ids, labels=labels).loss.item()
        assert [each.loss for each in found] == pytest.approx([loss, loss], abs=1e-4)
    assert len({round(each.total, 3) for each in shared}) == len(texts)


def test_a_text_beyond_the_context_has_no_likelihood(lively):
    texts = [Continuation((Message("user", "word " * n),), "", "Yes") for n in (3000, 1)]
    assert [found is None for found in likelihoods(lively, texts)] == [True, False]


def test_a_model_that_cannot_read_trees_is_found_out():
    window = transformers.MistralConfig(**SMALL, num_key_value_heads=1, sliding_window=64)
    configs = [window, transformers.MambaConfig(**SMALL), transformers.BloomConfig(**SMALL)]
    models = [transformers.AutoModelForCausalLM.from_config(c).eval() for c in configs]
    assert [reads_trees(model) for model in models] == [False] * 3


def test_a_full_prefix_cache_starts_afresh():
    states = [torch.arange(8.0).reshape(1, 8, 1)]
    cache = kv_cache.PrefixCache(states, size=5 * 4)
    cache.add([1, 2, 3], states, [0, 1, 2])
    cache.add([1, 2, 4], states, [0, 1, 7])
    assert cache.get(cache.find([1, 2, 4, 9]))[0].flatten().tolist() == [0, 1, 7]
    cache.add([1, 5, 6], states, [3, 4, 5])
    assert cache.get(cache.find([1, 2]))[0].flatten().tolist() == [3]


def test_rows_that_end_or_outgrow_their_room_leave_the_others_as_generate_has_them(lively):
    kept = []
    lively.settings = ModelSettings(temperature=0, stop_early=False)
    decoder = Decoder(lively, lambda replies, _: kept.extend(replies), lambda _: None)
    for n, length in enumerate([90, 3, 80, 3, 70, 9]):
        request = Request(str(n), (Message("user", "code " * (9 - n)),))
        decoder.submit(KeyedRequest(f"{n:016x}", "", request, length))
    decoder.collect()
    assert len(kept) == 6
    for call, reply in kept:
        ids = torch.tensor([lively.encode(lively.prompt(call.request.messages))["input_ids"]])
        alone = lively.model.generate(ids, max_new_tokens=call.max_tokens, do_sample=False)
        text = lively.tokenizer.decode(alone[0, ids.shape[1] :], skip_special_tokens=True)
        assert reply["choices"][0]["message"]["content"] == text


def test_an_opened_answer_does_not_read_its_prompt_again(student, tmp_path):
    settings = ModelSettings(model=str(student), temperature=0, max_tokens=5)
    asked = Request("q", (Message("user", "code " * 100),))
    with open_client(settings, tmp_path, tmp_path) as client:
        ((_, reply),) = client.ask([asked])
        read = count_tokens(client.backend.load())
        list(client.ask([Request("q", asked.messages, reply.text + " So", 1)]))
    assert 0 < sum(read) < 10


@pytest.mark.parametrize(
    ("tokens", "stopped_at"),
    [([*range(10)] * 20, 74), ([*range(50)] * 4, 150), ([7, 8, 9] * 20, None), (range(300), None)],
)
def test_repetition_is_three_times_over_and_long(tokens, stopped_at):
    watch, tokens = Repetition(), list(tokens)
    found = (n for n in range(1, len(tokens) + 1) if watch.found(tokens[:n]))
    assert next(found, None) == stopped_at


def test_a_reply_that_repeats_itself_is_cut_off_only_if_asked(student, tmp_path):
    def reply(stop):
        settings = ModelSettings(model=str(student), temperature=0, stop_early=stop)
        with open_client(settings, tmp_path, tmp_path) as client:
            ((_, found),) = client.ask([Request("q", (Message("user", "Go"),), max_tokens=100)])
        return found.finish, found.repeated, found.reply_tokens

    assert reply(False) == ("length", False, 100)
    finish, repeated, tokens = reply(True)
    assert (finish, repeated) == ("length", True)
    assert 64 < tokens < 100
