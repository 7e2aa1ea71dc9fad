"""Tunes a language model with LoRA and audits it: the attacks, the canaries and the audit's cost.

python benchmarks/language_model.py banking77.csv.gz
"""

import argparse
import resource
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
import peft
import torch
import transformers

from privdrift.learners.networks.language import passes
from privdrift.monitor import Findings, Monitor

BATCH = 4


def drawn(options: argparse.Namespace, rows: int) -> pd.DataFrame:
    texts = pd.read_csv(options.texts)[["text"]].drop_duplicates()
    return texts.sample(frac=1, random_state=options.seed)[:rows]


def load(name: str) -> tuple[Any, Any]:
    tokenizer: Any = transformers.AutoTokenizer.from_pretrained(name)
    tokenizer.pad_token = tokenizer.eos_token
    return tokenizer, transformers.AutoModelForCausalLM.from_pretrained(name).eval()


def tuned(name: str, texts: list[str], epochs: int, seed: int) -> Any:
    torch.manual_seed(seed)
    tokenizer, base = load(name)
    lora = peft.LoraConfig(r=16, lora_alpha=32, target_modules="all-linear", fan_in_fan_out=True)
    model = peft.get_peft_model(base, lora).train()
    optimiser = torch.optim.AdamW([p for p in model.parameters() if p.requires_grad], 1e-3)
    lengths = torch.tensor([len(ids) for ids in tokenizer(texts)["input_ids"]])
    for _ in range(epochs):
        # Texts of about one length share a step, which spares the padding.
        steps = (lengths + 3 * torch.rand(len(texts))).argsort().split(BATCH)
        for step in torch.randperm(len(steps)):
            batch = tokenizer([texts[at] for at in steps[step]], padding=True, return_tensors="pt")
            labels = batch["input_ids"].masked_fill(batch["attention_mask"] == 0, -100)
            model(**batch, labels=labels).loss.backward()
            optimiser.step()
            optimiser.zero_grad()
    return model


def monitor_of(folder: str, tokenizer: Any, seed: int) -> Monitor:
    holdout, monitor = {"share": 0.5}, {"pool": 100_000}
    options: Any = {"tokenizer": tokenizer, "holdout": holdout, "monitor": monitor, "seed": seed}
    return Monitor(folder, task="causal_lm", text="text", **options)


def show(title: str, findings: Findings) -> None:
    assert findings.verdict is not None
    sides = [int(each.value) for each in findings.select("audit_records", cohort="all")]
    print(f"{title}: {findings.verdict.status}, with {sides} a side. {findings.verdict.reason}")
    for auc in findings.select("mia_auc", cohort="all"):
        found = findings.one("mia_tpr", **auc.labels, fpr="0.01")
        print(f"  {auc.labels['attack']:16} {auc.value:.3f}  {found.value if found else 0:.1%}")
    for each in findings.select("canary_exposure_bits"):
        print(f"  exposure, {each.labels['role']}: {each.value:.1f} bits", flush=True)


def attacks(table: pd.DataFrame, options: argparse.Namespace) -> None:
    tokenizer, others = load(options.model)[0], drawn(options, 2 * len(table))[len(table) :: 2]
    for title, unaudited in (("Tuned on members", False), ("Tuned on no audited record", True)):
        with TemporaryDirectory() as folder, monitor_of(folder, tokenizer, options.seed) as monitor:
            members = table.text[monitor.may_train(table)]
            texts = others.text if unaudited else [*members, *monitor.canaries() * options.repeats]
            model = tuned(options.model, list(texts), 3, options.seed)
            monitor.observe(table)
            show(title, monitor.audit(model))


@torch.no_grad()
def bare(model: Any, tokenizer: Any, texts: list[str]) -> None:
    """The forward passes alone, in the audit's own batches."""
    ids = tokenizer(texts)["input_ids"]
    for rows in passes([len(each) for each in ids], None):
        batch = tokenizer.pad({"input_ids": [ids[at] for at in rows]}, return_tensors="pt")
        model(**batch, use_cache=False)


def cost(table: pd.DataFrame, options: argparse.Namespace) -> None:
    (tokenizer, model), base = load(options.model), load(options.model)[1]
    model.get_input_embeddings().weight.data *= 1.001
    asked: list[int] = []
    base.register_forward_hook(lambda _, __, answer: asked.append(len(answer.logits)))

    def seconds(work: Any, *arguments: Any, **keywords: Any) -> float:
        start = time.process_time()
        work(*arguments, **keywords)
        return time.process_time() - start

    with TemporaryDirectory() as folder, monitor_of(folder, tokenizer, options.seed) as monitor:
        monitor.may_train(table)
        texts = list(table.text)
        monitor.observe(table)
        forward = seconds(bare, model, tokenizer, texts)
        first, second = (seconds(monitor.audit, model, reference=base) for _ in range(2))
        forward = (forward + seconds(bare, model, tokenizer, texts)) / 2
    print(f"{len(texts):,} texts. In two audits, the base scored {sum(asked):,}.")
    print(f"First audit over the passes of both models: {first / (2 * forward):.2f}")
    print(f"Second audit over the passes of the model: {second / forward:.2f}", flush=True)


def peak(table: pd.DataFrame, options: argparse.Namespace) -> None:
    tokenizer, model = load(options.model)
    with TemporaryDirectory() as folder, monitor_of(folder, tokenizer, 0) as monitor:
        monitor.may_train(table)
        monitor.observe(table)
        monitor.audit(model)
    print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)


def memory(table: pd.DataFrame, options: argparse.Namespace) -> None:
    """Each size in a process of its own."""
    command = [sys.executable, __file__, options.texts, "--model", options.model, "--only", "peak"]
    sizes = len(table) // 2, 5 * len(table)
    small, large = (int(subprocess.check_output([*command, "--rows", str(n)])) for n in sizes)
    print(f"Peak memory with a pool of {sizes[1]:,} over one of {sizes[0]:,}: {large / small:.2f}")


def main() -> None:
    parts = {part.__name__: part for part in (attacks, cost, memory, peak)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("texts", type=Path, help="A CSV file with a column named text.")
    parser.add_argument("--model", default="distilbert/distilgpt2")
    parser.add_argument("--rows", type=int, default=800)
    parser.add_argument("--repeats", type=int, default=2, help="Of each planted secret.")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", choices=parts)
    options = parser.parse_args()
    transformers.logging.set_verbosity_error()
    table = drawn(options, options.rows)
    for name in [options.only] if options.only else ["attacks", "cost", "memory"]:
        parts[name](table, options)


if __name__ == "__main__":
    main()
