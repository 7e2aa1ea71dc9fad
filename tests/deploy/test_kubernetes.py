"""The manifests against the schemas of Kubernetes and of the Prometheus operator."""

import json
import re
import subprocess
import tomllib

import pytest
import yaml

from privdrift.dashboards.export import export
from support.deployment import (
    DEPLOY,
    PROCESSES,
    checker,
    compose_services,
    container,
    instructions,
    manifests,
    output,
    pod,
)

pytestmark = pytest.mark.slow

OPTIONS = re.findall(r"# - kubernetes/(\w+)", (DEPLOY / "kustomization.yaml").read_text())
# Runs in the checkers' environment. Prints each object's fault, or null.
VALIDATE = """
import json, sys
import kubernetes_validate
from cloudcoil.models.prometheus_operator import v1

def fault(item):
    try:
        if item["apiVersion"] == "monitoring.coreos.com/v1":
            getattr(v1, item["kind"]).model_validate(item, extra="forbid")
        else:
            for version in ("1.30", "1.37"):
                kubernetes_validate.validate(item, version, strict=True)
    except Exception as error:
        return getattr(error, "message", str(error))

print(json.dumps([fault(item) for item in json.load(sys.stdin)]))
"""


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return manifests(tmp_path_factory.mktemp("plain") / "deploy")


@pytest.fixture(scope="module")
def full(tmp_path_factory):
    return manifests(tmp_path_factory.mktemp("full") / "deploy", *OPTIONS)


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exported")
    export(folder, runbook_url=None, prometheus_url=None, mounted_at=None, stale_hours=6)
    return folder


@pytest.fixture(scope="module")
def monitoring(exported):
    return list(yaml.safe_load_all(output(DEPLOY / "kubernetes/monitoring", exported)))


def test_every_object_fits_its_schema_and_a_misspelt_key_would_not(plain, full, monitoring):
    objects = [*plain.values(), *full.values(), *monitoring]
    typos = {"monitor": "livenessProbe", "PodMonitor": "honorLabels"}
    spoiled = [
        json.loads(json.dumps(full[kind]).replace(key, f"{key}x")) for kind, key in typos.items()
    ]
    python = checker("schemas/bin/python")
    faults = json.loads(output(python, "-c", VALIDATE, input=json.dumps(objects + spoiled)))
    assert faults[: len(objects)] == [None] * len(objects)
    for key, fault in zip(typos.values(), faults[len(objects) :], strict=True):
        assert f"{key}x" in fault


@pytest.mark.parametrize("name", PROCESSES)
def test_a_pod_runs_the_command_and_the_config_of_the_compose_file_with_a_bucket(plain, name):
    service, config = compose_services()[name], DEPLOY / "privdrift.toml"
    assert plain["ConfigMap"]["data"] == {config.name: config.read_text()}
    volumes = {volume["name"]: volume for volume in pod(plain, name)["volumes"]}
    assert volumes["config"]["configMap"]["name"] == plain["ConfigMap"]["metadata"]["name"]
    own = container(plain, name)
    assert own["command"] == service["entrypoint"]
    assert own["args"] == [*service["command"], "--set", "storage.url=$(STORAGE_URL)"]
    mounts = {mount["name"]: mount["mountPath"] for mount in own["volumeMounts"]}
    sources = {volume["source"]: volume["target"] for volume in service["volumes"]}
    assert f"{mounts['config']}/{config.name}" == sources[str(config)]
    assert mounts["state"] == sources["state"]


def test_every_mount_has_a_volume_and_none_is_another_pods(full):
    """The schemas check neither."""
    lasting = set()
    for name in PROCESSES:
        volumes = pod(full, name)["volumes"]
        claims = [each["metadata"] for each in full[name]["spec"].get("volumeClaimTemplates", ())]
        mounts = container(full, name)["volumeMounts"]
        assert sorted(m["name"] for m in mounts) == sorted(v["name"] for v in (*volumes, *claims))
        assert {kind for v in volumes for kind in v} <= {"name", "emptyDir", "configMap", "secret"}
        lasting |= {name for _ in claims}
    assert lasting == {"replay", "monitor"}


def selected(objects, selector):
    labels = {name: objects[name]["spec"]["template"]["metadata"]["labels"] for name in PROCESSES}
    return [name for name in PROCESSES if selector.items() <= labels[name].items()]


def test_each_set_selects_its_own_pod(full):
    for name in PROCESSES:
        assert selected(full, full[name]["spec"]["selector"]["matchLabels"]) == [name]


def test_probes_service_and_operator_all_find_the_monitors_port(full):
    monitor = container(full, "monitor")
    (port,) = monitor["ports"]
    config = tomllib.loads(full["ConfigMap"]["data"]["privdrift.toml"])
    assert port["containerPort"] == config["monitor"]["port"]
    service, scraper = full["Service"]["spec"], full["PodMonitor"]["spec"]
    asked = {monitor[f"{kind}Probe"]["httpGet"]["port"] for kind in ("startup", "readiness")}
    asked |= {monitor["livenessProbe"]["httpGet"]["port"], service["ports"][0]["targetPort"]}
    assert asked | {scraper["podMetricsEndpoints"][0]["port"]} == {port["name"]}
    for selector in (service["selector"], scraper["selector"]["matchLabels"]):
        assert selected(full, selector) == ["monitor"]


@pytest.mark.parametrize("name", PROCESSES)
def test_a_pod_runs_confined_as_the_images_user_who_is_not_root(full, name):
    context = pod(full, name)["securityContext"]
    assert instructions("USER") == [f"{context['runAsUser']}:{context['runAsGroup']}"]
    assert context["runAsUser"] != 0
    assert container(full, name)["securityContext"]["readOnlyRootFilesystem"]


def test_only_the_gpu_option_asks_for_gpus(plain, full):
    def asked(objects):
        limits = {n: container(objects, n)["resources"].get("limits", {}) for n in PROCESSES}
        return {name for name, limit in limits.items() if "nvidia.com/gpu" in limit}

    assert (asked(plain), asked(full)) == (set(), {"learner", "references"})


def test_tls_alone_gives_only_the_monitor_the_key_and_makes_its_probes_speak_https(tmp_path):
    objects = manifests(tmp_path / "deploy", "tls")
    assert [name for name in PROCESSES if "privdrift-tls" in str(objects[name])] == ["monitor"]
    for kind in ("startup", "readiness", "liveness"):
        asked = container(objects, "monitor")[f"{kind}Probe"]["httpGet"]
        assert asked == {"scheme": "HTTPS", "path": "/livez", "port": "metrics"}


def test_the_shared_objects_hold_the_export_unchanged(monitoring, exported, prometheus, tmp_path):
    rule, *boards = monitoring
    assert rule["spec"] == yaml.safe_load((exported / "privdrift.rules.yml").read_text())
    (tmp_path / "rules.yml").write_text(yaml.safe_dump(rule["spec"]))
    assert "SUCCESS" in output("promtool", "check", "rules", tmp_path / "rules.yml")
    held = {name: text for board in boards for name, text in board["data"].items()}
    assert held == {path.name: path.read_text() for path in exported.glob("dashboards/*.json")}
    assert max(len(json.dumps(each)) for each in monitoring) < 256 * 1024


def test_a_folder_that_is_no_export_prints_no_objects(tmp_path):
    command = [DEPLOY / "kubernetes/monitoring", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (2, "")
    assert "privdrift dashboards export" in done.stderr
