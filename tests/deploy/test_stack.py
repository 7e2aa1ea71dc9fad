"""The Compose file's services but Grafana, each as a local process with its command and config."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from support.deployment import PROCESSES, SERVICES, Host, compose_services, instructions, output
from support.prometheus import opener, wait_until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the images are Linux")

PATIENCE = 600
JAVA = ["java", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-cp", "jars/*"]


@pytest.fixture(scope="module")
def services():
    return compose_services()


@pytest.fixture(scope="module")
def stack(services, kafka, prometheus, alertmanager, tmp_path_factory):
    """Once every process has reached the end of the stream. The fixtures vouch for the programs."""
    with Host(tmp_path_factory.mktemp("stack")) as host:
        for volume in (each for s in services.values() for each in s.get("volumes", ())):
            if (source := Path(volume["source"])).is_file():
                seed = "seed = 1\n" if source.suffix == ".toml" else ""
                host.mount(volume["target"], seed + source.read_text())
        start_kafka(host, services["kafka"])
        (entrypoint,) = map(json.loads, instructions("ENTRYPOINT"))
        host.finish("dashboards", entrypoint + services["dashboards"]["command"])
        host.start("prometheus", ["prometheus", *services["prometheus"]["command"]])
        host.start("alerts", ["prometheus-alertmanager", *services["alertmanager"]["command"]])
        wait(host, lambda: healthy(host, services["kafka"]), "Kafka's health check")
        assert not healthy(host, services["monitor"])
        run_to_the_end(host, services)
        yield host


def run_to_the_end(host, services):
    for name in PROCESSES:
        host.start(name, services[name]["entrypoint"] + services[name]["command"])
    ends = dict.fromkeys(PROCESSES, "Idle") | {"monitor": "Ctrl-C stops"}
    wait(host, lambda: all(ends[name] in host.log(name) for name in ends), "the stream's end")


def start_kafka(host, service):
    """With the class by which the image turns variables into a config and formats the volume."""
    (host.folder / "jars").symlink_to(SERVICES / "kafka-jars")
    for name in ("defaults", "mounted", "final"):
        (host.folder / name).mkdir()
    for name in ("server.properties", "log4j2.yaml", "tools-log4j2.yaml"):
        (host.folder / "defaults" / name).touch()
    folders = ["--default-configs-dir", "defaults", "--mounted-configs-dir", "mounted"]
    setup = ["kafka.docker.KafkaDockerWrapper", "setup", *folders, "--final-configs-dir", "final"]
    host.finish("setup", JAVA + setup, service["environment"] | {"CLUSTER_ID": "A" * 21 + "w"})
    host.start("kafka", [*JAVA, "kafka.Kafka", "final/server.properties"])


def healthy(host, service):
    command = [host.local(word) for word in service["healthcheck"]["test"][1:]]
    return subprocess.run(command, env=host.environment(), capture_output=True).returncode == 0


def wait(host, look, what):
    return wait_until(lambda: host.all_running() and look(), what, PATIENCE)


def get(host, url):
    with opener.open(host.local(url), timeout=120) as response:
        return response.read().decode()


def test_the_leak_reaches_alertmanager_and_prometheus_sees_the_stream_end(stack):
    def paged():
        alerts = json.loads(get(stack, "http://alertmanager:9093/api/v2/alerts"))
        return [each["labels"] for each in alerts if each["labels"]["severity"] == "page"]

    def newest(metric):
        found = json.loads(get(stack, f"http://prometheus:9090/api/v1/query?query={metric}"))
        return [float(series["value"][1]) for series in found["data"]["result"]]

    wait(stack, lambda: newest("privdrift_stream_ended") == [1], "a scrape of the end")
    assert newest("privdrift_last_audit_snapshot") == [4 * 20]  # cohorts times epochs
    assert newest("privdrift_references") == [1]
    pages = wait(stack, paged, "a page")
    assert {(page["alertname"], page["run"]) for page in pages} == {
        ("PrivdriftPrivacyAlert", "digits")
    }
    assert "week-4" in {page["cohort"] for page in pages}


def test_the_configs_of_prometheus_and_alertmanager_pass_their_linters(stack):
    checked = output("promtool", "check", "config", stack.local("/etc/prometheus/prometheus.yml"))
    assert "1 rule files found" in checked
    output("amtool", "check-config", stack.local("/etc/alertmanager/alertmanager.yml"))


def test_grafana_is_pointed_at_the_exported_dashboards_and_at_prometheus(stack, services):
    def exported(name):
        mounts = services[name]["volumes"]
        return [volume["target"] for volume in mounts if volume["source"] == "monitoring"]

    assert exported("grafana") == exported("prometheus") == exported("dashboards") != []
    folder = Path(stack.local(services["grafana"]["environment"]["GF_PATHS_PROVISIONING"]))
    (provider,) = yaml.safe_load((folder / "dashboards/privdrift.yml").read_text())["providers"]
    assert list(Path(provider["options"]["path"]).glob("*.json"))
    (source,) = yaml.safe_load((folder / "datasources/privdrift.yml").read_text())["datasources"]
    with opener.open(f"{source['url']}/-/ready", timeout=120) as response:
        assert b"Prometheus" in response.read()


def test_a_finished_monitor_passes_its_health_check(stack, services):
    assert healthy(stack, services["monitor"])


def test_old_snapshots_do_not_pile_up(stack):
    for model_set in ("learner", "references"):
        kept = list(Path(stack.local("/state/run/snapshots"), model_set).glob("[0-9]*"))
        assert 10 <= len(kept) <= 10 + 8 < 4 * 20  # at most the eight audited ones besides


def test_the_gate_of_the_docs_reports_the_alert(stack):
    check = stack.start("check", ["privdrift", "check", "/state/run"])
    assert check.wait(PATIENCE) == 3, stack.log("check")
    del stack.processes["check"]


def test_sigterm_ends_each_finished_process_without_an_error(stack, services, request):
    assert stack.all_running()
    request.addfinalizer(lambda: run_to_the_end(stack, services))
    for name in PROCESSES:
        stack.processes[name].terminate()
    assert [stack.processes.pop(name).wait(PATIENCE) for name in PROCESSES] == [0] * 4
