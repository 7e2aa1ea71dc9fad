"""A client on a SuperNode. Each order starts a new process, so all that lasts is on disk."""

import hashlib
import json
import os
import socket
from contextlib import suppress
from dataclasses import asdict, fields
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from ....streams.batch import Batch
from ....streams.dataset import Schema
from ....streams.errors import InputError
from ....streams.formats import Format
from ....streams.holdout import Holdout
from ....streams.log.settings import LogSettings
from ....streams.run.folder import RunFolder
from ....streams.run.run import Run
from ....streams.seeds import derive_key
from ....streams.storage.atomic import make_folder, write_atomically
from ....streams.storage.checksums import naming_damage
from ....streams.transport.evaluation import read_evaluation, read_header
from ....streams.transport.stream import Stream
from ....streams.transport.windows import follow_plan
from ...interfaces import WEIGHTS, LearnerContext
from ...private.canaries import planted
from ...recipe import Recipe
from ...settings import ReferenceSettings
from ...snapshots.bundle import dump_bundle, load_bundle
from ...snapshots.model_sets import LEARNER, MODEL, REFERENCES, selections, shares_of
from ..rounds import Round, failure
from ..shards import clients_of
from .messages import NodeMessage, fingerprint

FORMAT = Format()
"""Of a node's stored state."""


def answer(path: Path, client: int, order: NodeMessage) -> NodeMessage:
    """Say which client this is, and train if the order asks that one."""
    home = hashlib.sha256(f"{socket.gethostname()}:{path.resolve()}".encode(errors="replace"))
    head = {"client": client, "home": home.hexdigest()}
    try:
        if client not in order.head["round"]["asked"]:
            return NodeMessage(head)
        folder = RunFolder.open(path)
        with folder.claim(f"client-{client}"):
            reply = _train(folder, client, order)
    except Exception as error:
        reply = NodeMessage({"reply": asdict(failure(client, error))})
    return NodeMessage(head | reply.head, reply.weights)


def _train(folder: RunFolder, number: int, order: NodeMessage) -> NodeMessage:
    # A node goes by its own copy of the config. An order never names code to import.
    sections = {field.name: folder.config[field.name] for field in fields(Recipe)}
    recipe = TypeAdapter(Recipe).validate_python(sections)
    name, round = order.head["model"], Round(**order.head["round"])
    if (order.head["run"], order.head["recipe"]) != (folder.id, fingerprint(recipe)):
        raise InputError(
            f"the run.json in {folder.path} is of another run or config than the learner's. Copy "
            "the learner's to this node."
        )
    references = ReferenceSettings.model_validate(folder.config["references"])
    if name not in (MODEL, *references.offline_names, *references.online_names):
        raise InputError(f"the run.json in {folder.path} has no model {name!r}. Copy it again.")

    file = folder.path / "clients" / f"{number}.{name}.safetensors"
    digest = hashlib.sha256(json.dumps(order.head).encode() + order.weights).hexdigest()
    parts, last = _load(file)
    # A learner that crashed asks again. The same reply gives nothing new away, and costs no ε.
    if last.get("order") == digest and not last["reply"]["cause"]:
        return NodeMessage({"reply": last["reply"]}, parts[WEIGHTS])

    if recipe.learner.threads:
        os.environ["OMP_NUM_THREADS"] = str(recipe.learner.threads)
    from ..client import Client

    log = LogSettings.model_validate(folder.config["log"])
    run = Run(folder, log, Holdout(folder.key, recipe.holdout), recipe.window)
    with run.connect() as stream:
        schema, key = read_header(stream).schema, derive_key(folder.key, "learner", name)
        context = LearnerContext(run, name, partial(read_evaluation, stream))
        client = Client(recipe, schema, key, context, number)
        if last.get("recipe") == order.head["recipe"]:  # it may change until a snapshot exists
            client.restore(parts)
        client.network.load_weights(order.weights)
        share = _share(run, stream, schema, recipe, references, name, round.window)
        shard = share[clients_of(share, run.holdout, recipe.federation) == number]
        reply = client.train(shard, round)
    weights = client.network.weights() if reply.weight else b""
    last = {"order": digest, "recipe": order.head["recipe"], "reply": asdict(reply)}
    # Stored before it leaves: the client has spent this whether or not the reply arrives.
    make_folder(file.parent)
    write_atomically(file, dump_bundle(client.parts() | {WEIGHTS: weights}, last, FORMAT))
    return NodeMessage({"reply": last["reply"]}, weights)


def _share(
    run: Run,
    stream: Stream,
    schema: Schema,
    recipe: Recipe,
    references: ReferenceSettings,
    name: str,
    window: int,
) -> Batch:
    """What the learner's loop gives the model `name` of this window."""
    _, records = next(follow_plan(stream, window))
    chosen = selections(LEARNER if name == MODEL else REFERENCES, run.holdout, references)
    share = shares_of(records, run.holdout, {name: chosen[name]})[name]
    return planted(run.folder.key, recipe.dp, schema, window, share) if name == MODEL else share


def _load(file: Path) -> tuple[dict[str, bytes], dict[str, Any]]:
    """The client's parts, and its last order with the reply."""
    with naming_damage(file, "Restore it from a backup."), suppress(FileNotFoundError):
        return load_bundle(file.read_bytes(), FORMAT, str(file))
    return {}, {}
