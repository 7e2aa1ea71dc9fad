"""An NVFlare job whose server audits the global model of each round, in NVFlare's simulator.

pip install nvflare==2.9.0
python examples/own_federation/nvflare_job.py runs/nvflare && privdrift history runs/nvflare
"""

import pickle
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import task
from nvflare.app_common.workflows.base_fedavg import BaseFedAvg
from nvflare.client import FLModel
from nvflare.job_config.api import FedJob
from nvflare.job_config.script_runner import FrameworkType, ScriptRunner

from privdrift.monitor import Monitor


class AuditedFedAvg(BaseFedAvg):
    def __init__(self, out: str) -> None:
        super().__init__()
        self.out = out

    def run(self) -> None:
        records, weights = task.pooled(), np.zeros(task.FEATURES)
        # So few records need a large holdout. The default is 0.1.
        options = {"label": "y", "id": "id", "outputs": "logits", "holdout": {"share": 0.4}}
        with Monitor(self.out, **options) as monitor:
            monitor.observe(records)
            roles = pickle.dumps(monitor.roles())
            for number in range(task.ROUNDS):
                self.current_round = number
                order = FLModel(
                    params={"weights": weights}, current_round=number, meta={"roles": roles}
                )
                replies = self.send_model_and_wait(data=order)
                weights = self.aggregate(replies).params["weights"]
                ids = [id for reply in replies for id in reply.meta["ids"]]
                trained = task.select(records, np.isin(records["id"], ids))
                monitor.observe(records, trained=trained)  # refuses a holdout
                verdict = monitor.audit(lambda x, weights=weights: x @ weights).verdict
                print(f"Round {number + 1}, trained on {len(ids)} records: {verdict}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    job = FedJob("audited-federation", min_clients=task.CLIENTS)
    job.to_server(AuditedFedAvg(str(Path(sys.argv[1]).absolute())))
    script = str(Path(__file__).with_name("nvflare_client.py"))
    job.to_clients(ScriptRunner(script, framework=FrameworkType.NUMPY))
    with TemporaryDirectory() as workspace:
        sys.exit(job.simulator_run(workspace, n_clients=task.CLIENTS, threads=task.CLIENTS))
