"""What each client of nvflare_job.py runs."""

import pickle

import nvflare.client as flare
import task

flare.init()
shard = task.shard(int(flare.get_site_name().removeprefix("site-")))
while flare.is_running():
    order = flare.receive()
    # A pickle can run code, but this script has come from the same server.
    roles = pickle.loads(order.meta["roles"])
    records = task.select(shard, roles.may_train(shard["id"]))
    weights = task.train(order.params["weights"], records)
    # NVFlare weights the average by the first of these.
    meta = {"NUM_STEPS_CURRENT_ROUND": len(records["id"]), "ids": records["id"].tolist()}
    flare.send(flare.FLModel(params={"weights": weights}, meta=meta))
