"""Served models: the real MLflow and MLServer, and a server of our own for their faults."""

import json
import os
import signal
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.metadata import version

import numpy as np
import pandas as pd
import pytest
import requests
from sklearn.ensemble import RandomForestClassifier

from privdrift.monitor import Endpoint, Monitor
from privdrift.streams import InputError, RunError
from support.own_loop import table
from support.prometheus import wait_until

RECORDS = table(0, 1500).assign(a=lambda rows: rows.a.mask(rows.key % 10 == 0))
X = RECORDS[["a", "b"]]
KEYED = {"label": "y", "id": "key", "seed": 1, "outputs": "probabilities"}


def aucs(folder, records, model, **options):
    with Monitor(folder, **KEYED, monitor={"perturbations": 2}, **options) as monitor:
        monitor.observe(records)
        return [reading.value for reading in monitor.audit(model).select("mia_auc")]


def forest(folder, records):
    with Monitor(folder, **KEYED) as monitor:
        train = records[monitor.may_train(records)]
    return RandomForestClassifier(5, random_state=0).fit(train[["a", "b"]], train.y)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        return taken.getsockname()[1]


def environment(folder, *packages):
    """Each server has its own, since its pins are not ours."""
    uv, same = (
        [sys.executable, "-m", "uv"],
        (f"{n}=={version(n)}" for n in ("scikit-learn", "numpy")),
    )
    subprocess.run([*uv, "venv", "-q", "-p", sys.executable, folder], check=True)
    subprocess.run([*uv, "pip", "install", "-q", "-p", folder, *packages, *same], check=True)
    return folder / "bin"


@contextmanager
def serving(programs, command, ready, **variables):
    variables = os.environ | variables | {"PATH": f"{programs}:{os.environ['PATH']}"}
    server = subprocess.Popen(command, env=variables, cwd=programs.parent, start_new_session=True)

    def is_ready():
        assert server.poll() is None
        try:
            return requests.get(ready, timeout=5).ok
        except requests.RequestException:
            return False

    try:
        wait_until(is_ready, "the server", timeout=300)
        yield
    finally:
        os.killpg(server.pid, signal.SIGKILL)
        server.wait()


SAVE = """
import sys, mlflow.sklearn, pandas
from mlflow.models import infer_signature
model, x = pandas.read_pickle(sys.argv[1])
x = pandas.DataFrame(x)
mlflow.sklearn.save_model(
    model, sys.argv[2], serialization_format="cloudpickle", pip_requirements=[],
    pyfunc_predict_fn="predict_proba", signature=infer_signature(x, model.predict_proba(x)),
)
"""


def test_mlflows_server_reads_as_the_model_itself(registry, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    programs = environment(tmp_path / "env", "mlflow-skinny==3.19.0", "pandas", "flask")
    model, port = forest(tmp_path / "own", RECORDS), free_port()
    pd.to_pickle((model, X.to_dict("list")), tmp_path / "pickled")
    saving = [programs / "python", "-c", SAVE, tmp_path / "pickled", tmp_path / "model"]
    subprocess.run(saving, check=True, cwd=tmp_path)
    command = ["mlflow", "models", "serve", "-m", tmp_path / "model", "--env-manager", "local"]
    url = f"http://127.0.0.1:{port}"
    with serving(programs, [*command, "-p", str(port)], f"{url}/ping"):
        served = aucs(tmp_path / "served", RECORDS, Endpoint(f"{url}/invocations"), batch_size=200)
        with pytest.raises(InputError, match="answered 400"):
            Endpoint(f"{url}/invocations")(X[["a"]])
    assert served == aucs(tmp_path / "own", RECORDS, model)


def test_mlserver_reads_as_the_model_itself(registry, tmp_path):
    programs = environment(tmp_path / "env", "mlserver==1.7.1", "mlserver-sklearn==1.7.1")
    records, folder = RECORDS.dropna(), tmp_path / "model"
    model, port = forest(tmp_path / "own", records), free_port()
    folder.mkdir()
    pd.to_pickle(model, folder / "model.pickle")
    settings = {"name": "risk", "implementation": "mlserver_sklearn.SKLearnModel"}
    (folder / "model-settings.json").write_text(
        json.dumps(settings | {"parameters": {"uri": "model.pickle"}})
    )
    variables = {"HOST": "127.0.0.1", "HTTP_PORT": port, "PARALLEL_WORKERS": 0}
    variables |= {"GRPC_PORT": free_port(), "METRICS_PORT": free_port()}
    variables = {f"MLSERVER_{name}": str(value) for name, value in variables.items()}
    url = f"http://127.0.0.1:{port}/v2/models/risk"
    with serving(programs, ["mlserver", "start", folder], f"{url}/ready", **variables):
        endpoint = Endpoint(f"{url}/infer", output="predict_proba")
        served = aucs(tmp_path / "served", records, endpoint)
        assert (endpoint(X.dropna().to_numpy()) == model.predict_proba(X.dropna())).all()
        with pytest.raises(InputError, match="'predict' as INT64, which are predicted classes"):
            Endpoint(f"{url}/infer")(X.dropna())
    assert served == aucs(tmp_path / "own", records, model)


@pytest.fixture
def server():
    """Gives its `answers` in turn, and the last for ever. None is no answer."""
    over = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            own.asked.append((self.path, self.headers["Authorization"], body and json.loads(body)))
            if (answer := own.answers[min(len(own.asked), len(own.answers)) - 1]) is None:
                over.wait()
                return
            status, content = (answer, "no") if isinstance(answer, int) else (200, answer)
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write((content if type(content) is str else json.dumps(content)).encode())

        do_GET = do_POST

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as own:
        own.asked, own.url = [], f"http://127.0.0.1:{own.server_port}"
        threading.Thread(target=own.serve_forever, args=(0.01,)).start()
        yield own
        over.set()
        own.shutdown()


@pytest.mark.parametrize(
    ("predictions", "output"),
    [
        ([[0.25, 0.75]], None),
        ([{"no": 0.25, "yes": 0.75}], None),
        ([{"1": 0.75, "0": 0.25}], None),
        ([{"class": 1, "chances": [0.25, 0.75]}], "chances"),
        ({"hidden": [[1.0]], "chances": [[0.25, 0.75]]}, "chances"),
    ],
)
def test_a_busy_server_is_asked_again_with_the_token(server, monkeypatch, predictions, output):
    monkeypatch.setenv("PRIVDRIFT_MODEL_TOKEN", "sesame\n")
    server.answers = [503, {"predictions": predictions}]
    assert Endpoint(f"{server.url}/invocations", output=output)(X[:1]).tolist() == [[0.25, 0.75]]
    table = {"dataframe_split": {"columns": ["a", "b"], "data": [[None, X.b[0]]]}}
    assert server.asked == [("/invocations", "Bearer sesame", table)] * 2


def test_the_confidence_in_the_predicted_class_is_not_taken_for_one_classs_score(server):
    server.answers = [{"predictions": [{"label": "a", "score": 0.9}, {"label": "b", "score": 0.8}]}]
    with pytest.raises(InputError, match="how sure it is of the class that it predicts"):
        Endpoint(f"{server.url}/invocations", output="score")(X[:2])


def test_a_tables_columns_fill_the_one_input_that_a_server_lists(server):
    output = {"name": "p", "datatype": "FP32", "shape": [2, 1], "data": [0, 0.5]}
    server.answers = [{"inputs": [{"name": "x", "datatype": "FP32"}]}, {"outputs": [output]}]
    assert Endpoint(f"{server.url}/v2/models/m/infer")(X[1:3]).tolist() == [[0], [0.5]]
    sent = {"name": "x", "shape": [2, 2], "datatype": "FP32", "data": [*X[1:3].to_numpy().flat]}
    assert [(path, body) for path, _, body in server.asked] == [
        ("/v2/models/m", b""),
        ("/v2/models/m/infer", {"inputs": [sent]}),
    ]


@pytest.mark.parametrize(
    ("answer", "fault", "cause", "tries"),
    [
        (None, RunError, "gave no answer.*timed out", 2),
        (503, RunError, "answered 503", 2),
        (500, RunError, "answered 500", 1),
        (401, InputError, "PRIVDRIFT_MODEL_TOKEN", 1),
        (413, InputError, "batch_size", 1),
        (307, InputError, "answered 307", 1),
        ("<html>", InputError, "does not keep to the protocol", 1),
        ({"predictions": [[0.5, 0.5]]}, InputError, r"shape \(1, 2\) for 20 records", 1),
        ({"predictions": [1] * 20}, InputError, "not the predicted class", 1),
        ({"predictions": [{"a": 1, "b": 0.5}] * 20}, InputError, "has the outputs 'a', 'b'", 1),
    ],
)
def test_a_fault_is_named_and_costs_only_that_audit(server, tmp_path, answer, fault, cause, tries):
    server.answers = [answer]
    endpoint = Endpoint(
        f"{server.url}/invocations?key=hush", timeout=60 if answer else 0.5, retries=1
    )
    with Monitor(tmp_path, **KEYED, batch_size=20, monitor={"perturbations": 0}) as monitor:
        monitor.observe(RECORDS)
        with pytest.raises(fault, match=cause) as raised:
            monitor.audit(endpoint)
        assert monitor.audit(lambda x: np.full((len(x), 2), 0.5)).snapshot == "1"
    assert "hush" not in str(raised.value)
    wait_until(lambda: len(server.asked) == tries)


@pytest.mark.parametrize(
    ("url", "options", "cause"),
    [
        ("127.0.0.1:1/invocations", {}, "starts with http"),
        ("http://a:b@127.0.0.1:1/invocations", {}, "has no password"),
        ("http://127.0.0.1:1/score", {}, "neither /invocations nor /infer"),
        ("http://127.0.0.1:1/infer", {"timeout": 0}, "timeout must be"),
    ],
)
def test_bad_arguments_are_named(url, options, cause):
    with pytest.raises(InputError, match=cause):
        Endpoint(url, **options)
