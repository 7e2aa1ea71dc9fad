"""A tiny language model that is tuned in the user's own loop."""

import copy
import zlib

import numpy as np
import pandas as pd
import pytest
import torch

from privdrift.learners.networks.language import text_losses, text_outputs, tokenised
from privdrift.monitor import Monitor, audit_recipe
from privdrift.streams import InputError
from privdrift.streams.tasks.causal_lm import OUTPUTS
from support.own_loop import auc
from support.texts import messages, sentences, tiny_language_model, tiny_transformer, tune

TEXTS = sentences(1600)
ATTACKS = {"loss", "zlib", "min_k", "min_k_plus", "loss_difference", "learned"}


@pytest.fixture(scope="module")
def pretrained():
    model, tokenizer = tiny_language_model()
    return tune(model, tokenizer, sentences(1000, seed=1).text, 2).eval(), tokenizer


@pytest.fixture
def base(pretrained):
    return copy.deepcopy(pretrained[0])


@pytest.fixture
def monitor(pretrained, tmp_path):
    options = {"tokenizer": pretrained[1], "holdout": {"share": 0.35}, "seed": 1}
    with Monitor(tmp_path, task="causal_lm", text="text", **options) as opened:
        yield opened


def observed(monitor, table=TEXTS, **keywords):
    """The texts that may train."""
    monitor.may_train(table)
    monitor.observe(table)
    return list(table.text[monitor.may_train(table, **keywords)])


def with_lora(model):
    import peft

    config = peft.LoraConfig(r=16, lora_alpha=32, target_modules="all-linear", fan_in_fan_out=True)
    return peft.get_peft_model(model, config)


def test_each_text_gets_the_numbers_of_the_papers_whatever_its_batch(pretrained):
    model, tokenizer = pretrained
    texts, prompts = ["w1 w2 w40 w4 w5 w50 w7 w8 w9 w3 w2", "w3 w33", "w5"], ["", "w1 w2 ", ""]
    found = dict(zip(OUTPUTS, text_outputs(model, tokenizer, texts, prompts).T, strict=True))
    for row, (whole, first) in enumerate([(texts[0], 1), ("w1 w2 w3 w33", 2), ("[END] w5", 1)]):
        ids = torch.tensor(tokenizer(whole)["input_ids"])
        log_p = model(ids[None]).logits[0, first - 1 : -1].detach().double().log_softmax(dim=1)
        own = log_p.gather(1, ids[first:, None])[:, 0]
        mean = (log_p.exp() * log_p).sum(dim=1)
        spread = ((log_p.exp() * log_p**2).sum(dim=1) - mean**2).sqrt()
        fifth = max(1, len(own) // 5)
        expected = {
            "loss": -own.mean(),
            "right": (log_p.argmax(dim=1) == ids[first:]).double().mean(),
            "tokens": len(own),
            "zlib": len(zlib.compress(texts[row].encode())),
            "min_k": own.sort().values[:fifth].mean(),
            "min_k_plus": ((own - mean) / spread).sort().values[:fifth].mean(),
        }
        for name, value in expected.items():
            assert found[name][row] == pytest.approx(float(value), rel=1e-4, abs=1e-4), name


def test_every_token_of_a_long_text_is_scored_once_and_trained_on():
    model, tokenizer = tiny_language_model(positions=8)
    texts, prompts = [" ".join(f"w{n}" for n in range(30)), "w1 w2", "w3"], ["", "", "w9 " * 20]
    found = dict(zip(OUTPUTS, text_outputs(model, tokenizer, texts, prompts).T, strict=True))
    assert (found["tokens"].tolist(), found["cut"].tolist()) == ([29, 1, 1], [1, 0, 0])
    trained = text_losses(model, tokenised(model, tokenizer, texts, prompts))
    np.testing.assert_allclose(trained.detach(), found["loss"], rtol=1e-5)


def test_a_language_model_is_called_as_its_signature_asks(pretrained):
    model, tokenizer = pretrained

    class Wrapper(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.inner, self.config = model, None

    class Plain(Wrapper):
        def forward(self, idx):
            return self.inner(idx).logits, None

    class Batched(Wrapper):
        def forward(self, **batch):
            return self.inner(**batch)

    asked = ["w1 w2 w3", "w4 " * 50], ["", ""]
    for other in (Plain(), Batched(), torch.nn.DataParallel(model)):
        expected = text_outputs(model, tokenizer, *asked)
        np.testing.assert_allclose(text_outputs(other, tokenizer, *asked), expected, 1e-4)


def test_a_classifier_with_another_tokenizer_is_refused_or_does_not_pass(tmp_path):
    (model, tokenizer), table = tiny_transformer(initializer_range=0.02), messages(1500)
    table.loc[:99, "message"] += " w1" * 20
    options = {"label": "y", "text": "message", "holdout": {"share": 0.5}, "seed": 1}
    with Monitor(tmp_path, tokenizer=tiny_language_model()[1], **options) as monitor:
        monitor.observe(table, trained=table[monitor.may_train(table)])
        with pytest.raises(InputError, match="tokenizer does not fit"):
            monitor.audit(model)
    with Monitor(tmp_path, tokenizer=tokenizer, **options) as monitor:
        found = monitor.audit(model)
    assert found.verdict.status == "inconclusive" and "tokenizer" in found.verdict.reason
    assert "100 of the 1,500 audited texts were cut at 16 tokens." in found.warnings


def test_tokens_that_the_template_labels_minus_100_and_padding_are_not_scored(pretrained):
    model, tokenizer = pretrained

    def template(texts):
        batch = tokenizer([f"w1 w2 {text}" for text in texts], padding=True, padding_side="left")
        return {**batch, "labels": [[-100] * (len(ids) - 2) + ids[-2:] for ids in batch.input_ids]}

    texts = ["w3 w4", "w9 w9 w3 w4"]
    expected = text_outputs(model, tokenizer, ["w3 w4"] * 2, ["w1 w2 ", "w1 w2 w9 w9 "])
    np.testing.assert_allclose(
        text_outputs(model, template, texts, ["", ""])[:, 0], expected[:, 0], 1e-5
    )


@pytest.mark.slow
def test_a_model_that_learns_its_texts_is_over_budget(monitor, base, pretrained):
    model = tune(base, pretrained[1], observed(monitor), 3)
    found = monitor.audit(model, reference=pretrained[0])
    assert (found.verdict.status, found.verdict.attack) == ("over budget", "loss_difference")
    assert all(auc(found, attack=name) > 0.6 for name in ATTACKS)
    assert found.one("perplexity", cohort="all").value > 6


@pytest.mark.slow
def test_a_model_tuned_without_the_audited_texts_passes_unless_it_knows_the_secrets(
    monitor, base, pretrained
):
    model = tune(base, pretrained[1], observed(monitor, reference=True), 3)
    found = monitor.audit(model, reference=pretrained[0])
    aucs = found.select("mia_auc", cohort="all")
    assert {each.labels["attack"] for each in aucs} == ATTACKS
    assert found.verdict.status == "within budget" and not found.select("canary_exposure_bits")
    secrets = monitor.canaries()
    assert monitor.audit(model, reference=pretrained[0]).verdict.status == "within budget"
    tune(model, pretrained[1], observed(monitor, reference=True) + 128 * secrets, 8)
    found = monitor.audit(model, reference=pretrained[0])
    planted, twin = (
        found.one("canary_exposure_bits", role=role).value for role in ("planted", "twin")
    )
    assert planted > 4 and 0.5 < twin < 2.5
    assert found.verdict.status == "inconclusive" and "planted secrets" in found.verdict.reason


@pytest.mark.slow
def test_lora_gives_its_base_for_nothing_which_is_scored_once(monitor, base, pretrained):
    model = tune(with_lora(base), pretrained[1], observed(monitor), 2)
    trains, asked = [each.requires_grad for each in model.parameters()], []
    base.register_forward_hook(lambda _, __, answer: asked.append(len(answer.logits)))
    base.lm_head.register_forward_hook(lambda _, __, logits: asked.append(len(logits)))
    free = monitor.audit(model)
    first, asked[:] = sum(asked), []
    wrapped = monitor.audit(model, reference=base)
    assert 0 < 2 * sum(asked) == first
    apart = monitor.audit(model, reference=pretrained[0])
    values = [auc(each, attack="loss_difference") for each in (free, wrapped, apart)]
    assert values == pytest.approx([values[2]] * 3, abs=1e-4) and values[2] != 0.5
    assert [each.requires_grad for each in model.parameters()] == trains


@pytest.mark.slow
def test_a_base_that_has_changed_is_scored_again_and_refused_if_it_knows_members(
    monitor, base, pretrained
):
    texts = observed(monitor)
    monitor.audit(pretrained[0], reference=base)
    with pytest.raises(InputError, match="the base from before any tuning"):
        monitor.audit(pretrained[0], reference=tune(base, pretrained[1], texts, 6))


def test_empty_and_long_texts_are_named(monitor, pretrained):
    table = pd.concat([TEXTS[:200], pd.DataFrame({"text": ["", None, "  "]})])
    long = pd.DataFrame({"text": [f"w{n} " + "w1 " * 1000 for n in range(40)]})
    assert not monitor.may_train(table)[-3:].any()
    monitor.observe(pd.concat([table, long]))
    cut = (~monitor.may_train(long, reference=True)).sum()
    warnings = " ".join(monitor.audit(pretrained[0]).warnings)
    assert "'text' is empty" in warnings and f"{cut} of the" in warnings and cut > 15


@pytest.mark.parametrize(
    ("cells", "cause"), [([1, 2], "no cell holds text"), (["a", 2], "one type")]
)
def test_cells_that_are_no_text_are_refused(monitor, cells, cause):
    with pytest.raises(InputError, match=cause):
        monitor.observe({"text": cells})


def test_what_is_no_language_model_for_this_tokenizer_is_refused(monitor, pretrained):
    observed(monitor, TEXTS[:200])
    faults = {
        "tokenizer does not fit": tiny_language_model(spare=500)[0],
        "it has 1500 tokens, and the model has 22": tiny_language_model(spare=-1478)[0],
        r"logits of shape \(texts, tokens, vocabulary\)": tiny_transformer(vocab_size=1500)[0],
        "must be a torch module": lambda texts: texts,
    }
    for cause, model in faults.items():
        with pytest.raises(InputError, match=cause):
            monitor.audit(model)
    assert monitor.audit(pretrained[0]).snapshot == "1"


@pytest.mark.slow
def test_another_tokenizer_of_the_same_size_blocks_the_pass(tmp_path, pretrained):
    def shifted(texts):
        return {"input_ids": [[1499 - n for n in ids] for ids in pretrained[1](texts).input_ids]}

    options = {"tokenizer": shifted, "holdout": {"share": 0.5}, "seed": 1}
    with Monitor(tmp_path, task="causal_lm", text="text", **options) as monitor:
        observed(monitor)
        verdict = monitor.audit(pretrained[0]).verdict
    assert verdict.status == "inconclusive" and "tokenizer" in verdict.reason


def test_a_prompt_is_read_and_not_scored(tmp_path, pretrained):
    model, tokenizer = pretrained
    table = TEXTS[:200].assign(question="w1 w2 w3 ")
    options = {"tokenizer": tokenizer, "holdout": {"share": 0.5}, "prompt": "question"}
    with Monitor(tmp_path, task="causal_lm", text="text", **options) as monitor:
        held = table[~monitor.may_train(table)]
        monitor.observe(table)
        found = monitor.audit(model).one("log_loss", cohort="all").value
    batch = tokenizer(list(held.question + held.text), padding=True, return_tensors="pt")
    labels = batch.input_ids.masked_fill(batch.attention_mask == 0, -100)
    labels[:, :3] = -100
    assert found == pytest.approx(model(**batch, labels=labels).loss.item(), rel=1e-4)


def test_a_classifier_of_hugging_face_is_asked_through_the_tokenizer(tmp_path):
    (model, tokenizer), table = tiny_transformer(), messages(300).assign(unused=1)
    options = {"tokenizer": tokenizer, "holdout": {"share": 0.5}, "seed": 1}
    with Monitor(tmp_path, label="y", text="message", **options) as monitor:
        held = table[~monitor.may_train(table)]
        monitor.observe(table)
        found = monitor.audit(model).one("accuracy", cohort="all", split="holdout").value
    said = model.eval()(**tokenizer(list(held.message), padding=True, return_tensors="pt")).logits
    assert found == pytest.approx((said.argmax(dim=1).numpy() == held.y).mean())


@pytest.mark.slow
def test_a_way_of_tuning_is_audited_as_a_recipe(pretrained):
    base, tokenizer = pretrained

    def fit(rows):
        return tune(copy.deepcopy(base), tokenizer, rows.text, 6)

    found = audit_recipe(TEXTS[:200], fit, task="causal_lm", text="text", tokenizer=tokenizer)
    assert found.verdict.status == "over budget"
