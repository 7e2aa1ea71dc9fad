"""A Flower app whose server audits the global model of each round.

To try it on one machine, set these in every terminal:

    export FLWR_TELEMETRY_ENABLED=0 FLWR_DISABLE_UPDATE_CHECK=1 FLWR_HOME=$PWD/runs/flower-home

Start each of these in a terminal of its own. Any user of the machine can run code through them.

    flower-superlink --insecure --host 127.0.0.1 --disable-runtime-dependency-installation
    flower-supernode --insecure --superlink 127.0.0.1:8000 --port 8001 --node-config client=1
    flower-supernode --insecure --superlink 127.0.0.1:8000 --port 8002 --node-config client=2

Then name the SuperLink, and run the app:

    mkdir -p "$FLWR_HOME"
    echo 'superlink.here = {address = "127.0.0.1:8000", insecure = true}' > "$FLWR_HOME/config.toml"
    flwr run examples/own_federation here --stream --run-config "out='$PWD/runs/flower'"
    privdrift history runs/flower
"""

import pickle
from collections.abc import Iterable

import numpy as np
import task
from flwr.app import ArrayRecord, ConfigRecord, Context, Message, MetricRecord, RecordDict
from flwr.clientapp import ClientApp
from flwr.serverapp import Grid, ServerApp
from flwr.serverapp.strategy import FedAvg

from privdrift.monitor import Monitor

server = ServerApp()
client = ClientApp()


class AuditedFedAvg(FedAvg):
    def __init__(self, monitor: Monitor, records: task.Records) -> None:
        everyone = {"min_train_nodes": task.CLIENTS, "min_available_nodes": task.CLIENTS}
        super().__init__(fraction_evaluate=0, **everyone)
        self.monitor, self.records = monitor, records

    def aggregate_train(
        self, server_round: int, replies: Iterable[Message]
    ) -> tuple[ArrayRecord | None, MetricRecord | None]:
        replies = list(replies)
        arrays, metrics = super().aggregate_train(server_round, replies)
        if arrays is None:
            raise RuntimeError("no client answered.")
        ids = [id for r in replies if r.has_content() for id in r.content["trained"]["ids"]]
        trained = task.select(self.records, np.isin(self.records["id"], ids))
        self.monitor.observe(self.records, trained=trained)  # refuses a holdout
        (weights,) = arrays.to_numpy_ndarrays()
        verdict = self.monitor.audit(lambda x: x @ weights).verdict
        print(f"Round {server_round}, trained on {len(ids)} records: {verdict}")
        return arrays, metrics


@server.main()
def federate(grid: Grid, context: Context) -> None:
    if not (out := str(context.run_config["out"])):
        raise ValueError("""name the run folder with --run-config "out='/path/to/run'".""")
    records = task.pooled()
    # So few records need a large holdout. The default is 0.1.
    with Monitor(out, label="y", id="id", outputs="logits", holdout={"share": 0.4}) as monitor:
        monitor.observe(records)
        AuditedFedAvg(monitor, records).start(
            grid,
            ArrayRecord([np.zeros(task.FEATURES)]),
            num_rounds=task.ROUNDS,
            train_config=ConfigRecord({"roles": pickle.dumps(monitor.roles())}),
        )


@client.train()
def train(message: Message, context: Context) -> Message:
    # A pickle can run code, but this app has come from the same server.
    roles = pickle.loads(message.content["config"]["roles"])
    records = task.shard(int(context.node_config["client"]))
    records = task.select(records, roles.may_train(records["id"]))
    (weights,) = message.content["arrays"].to_numpy_ndarrays()
    reply = {
        "arrays": ArrayRecord([task.train(weights, records)]),
        "metrics": MetricRecord({"num-examples": len(records["id"])}),
        "trained": ConfigRecord({"ids": records["id"].tolist()}),
    }
    return Message(RecordDict(reply), reply_to=message)
