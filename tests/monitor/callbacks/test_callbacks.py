"""The real trainers, on labels that can only be memorised."""

import json
import subprocess
import sys

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader, StackDataset, TensorDataset

from privdrift.monitor import Monitor
from support.own_loop import privacy_alerts
from support.texts import tiny_transformer

pytestmark = pytest.mark.slow
RANDOM = np.random.default_rng(0)
X, Y = (
    torch.tensor(RANDOM.normal(size=(600, 40))).float(),
    torch.tensor(RANDOM.integers(2, size=600)),
)
OPTIONS = {"seed": 1, "holdout": {"share": 0.4}, "monitor": {"perturbations": 0}}
EPOCHS = 8


def lightning_weights(keep, callbacks):
    import lightning

    class Module(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            layers = torch.nn.Linear(40, 256), torch.nn.ReLU(), torch.nn.Dropout(0.1)
            self.body = torch.nn.Sequential(*layers, torch.nn.Linear(256, 2))

        def forward(self, x):
            return self.body(x)

        def training_step(self, batch):
            return torch.nn.functional.cross_entropy(self(batch[0]), batch[1])

        def configure_optimizers(self):
            return torch.optim.Adam(self.parameters(), 0.01)

    torch.manual_seed(0)
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    trainer = lightning.Trainer(max_epochs=EPOCHS, accelerator="cpu", callbacks=callbacks, **quiet)
    trainer.fit(model := Module(), DataLoader(TensorDataset(X[keep], Y[keep]), 32, shuffle=True))
    return trainer.current_epoch, model.body[0].weight


@pytest.mark.parametrize("stop", [False, True])
def test_lightning_trains_as_it_would_or_stops_at_the_alert(tmp_path, stop):
    from privdrift.monitor.callbacks import LightningCallback

    with Monitor(tmp_path, **OPTIONS) as monitor:
        monitor.observe((X, Y))
        keep, callback = monitor.may_train((X, Y)), LightningCallback(monitor, stop=stop)
        epochs, weights = lightning_weights(keep, [callback])
    assert (int(callback.findings.snapshot), epochs < EPOCHS) == (epochs, stop)
    assert privacy_alerts(callback.findings)
    assert stop or weights.equal(lightning_weights(keep, [])[1])


@pytest.mark.parametrize("stop", [False, True])
def test_hugging_faces_trainer_is_audited_each_epoch_or_stops_at_the_alert(tmp_path, stop):
    from transformers import Trainer, TrainingArguments

    from privdrift.monitor.callbacks import TrainerCallback

    model, _ = tiny_transformer(vocab_size=601, initializer_range=0.02)
    tokens = torch.arange(1, 601)[:, None].repeat(1, 2)
    records = {"input_ids": tokens, "attention_mask": torch.ones_like(tokens), "labels": Y}
    with Monitor(tmp_path / "run", label="labels", **OPTIONS) as monitor:
        monitor.observe(records)
        keep = monitor.may_train(records)
        arguments = TrainingArguments(
            tmp_path / "out",
            num_train_epochs=EPOCHS,
            learning_rate=0.02,
            per_device_train_batch_size=32,
            save_strategy="no",
            use_cpu=True,
            disable_tqdm=True,
        )
        dataset = StackDataset(**{name: values[keep] for name, values in records.items()})
        trainer = Trainer(model, arguments, train_dataset=dataset)
        trainer.add_callback(callback := TrainerCallback(monitor, stop=stop))
        trainer.train()
        seen = int(callback.findings.snapshot)
    assert (seen, seen < EPOCHS) == (trainer.state.epoch, stop)
    assert privacy_alerts(callback.findings)


RANK = """
import json, sys
import numpy as np, torch.distributed as dist
from sklearn.tree import DecisionTreeClassifier
from privdrift.monitor import Monitor
from privdrift.monitor.callbacks.epoch_audit import EpochAudit

folder, rank = sys.argv[1], int(sys.argv[2])
dist.init_process_group("gloo", f"file://{folder}/meeting", rank=rank, world_size=2)
random = np.random.default_rng(0)
records = {"x": random.normal(size=(2000, 3)), "y": random.integers(2, size=2000)}
records["id"], monitor, sent = np.arange(2000), None, [None]
if rank == 0:
    monitor = Monitor(f"{folder}/run", label="y", id="id", seed=1)
    monitor.observe(records)
    sent = [monitor.roles()]
dist.broadcast_object_list(sent)
keep = sent[0].may_train(records["id"])
audit = EpochAudit(monitor, stop=True)
stops = audit._audit(DecisionTreeClassifier().fit(records["x"][keep], records["y"][keep]))
try:
    audit._audit("model.pt")
except Exception as error:
    print(json.dumps([stops, audit.findings.verdict.status, "a path" in str(error)]))
dist.destroy_process_group()
"""


def test_every_process_gets_the_first_ones_answer_or_fault(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")
    commands = ([sys.executable, "-c", RANK, tmp_path, rank] for rank in "01")
    ranks = [subprocess.Popen(each, stdout=subprocess.PIPE, text=True) for each in commands]
    try:
        said = [json.loads(rank.communicate(timeout=300)[0].splitlines()[-1]) for rank in ranks]
    finally:
        for rank in ranks:
            rank.kill()
    assert said == [[True, "over budget", True]] * 2
