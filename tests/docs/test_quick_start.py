"""The quick start with the whole demo, and then in a Prometheus that has the page's config."""

import json
import re
import shlex
import socket
import subprocess
from contextlib import ExitStack, suppress
from pathlib import Path
from urllib.parse import urlencode

import pytest
from docs.pages import blocks

from support.prometheus import opener, wait_until
from support.runs import ROOT, audits, start

pytestmark = pytest.mark.slow

BLOCKS = list(blocks(ROOT / "docs/quick-start.md"))


def only(language, start=""):
    (text,) = (b.text for b in BLOCKS if b.language == language and b.text.startswith(start))
    return text


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def series(port, query):
    url = f"http://127.0.0.1:{port}/api/v1/query?{urlencode({'query': query})}"
    with suppress(OSError), opener.open(url, timeout=30) as response:
        return json.load(response)["data"]["result"]


def test_it_leads_to_the_verdict_that_it_shows_and_to_an_alert_in_prometheus(reader, request):
    reader.whole.add("demo")
    for block in BLOCKS:
        reader.read(block)
    history = {findings.snapshot: findings for findings in audits(Path("runs/demo"))}
    rows = re.findall(r"^(\d+) +(\S+) +(\S+) .*% +(\w+(?: budget)?)", only("text"), re.M)
    assert len(rows) == 3
    for snapshot, cohort, shown, verdict in rows:
        auc = max(each.value for each in history[snapshot].select("mia_auc", cohort=cohort))
        # Another CPU rounds otherwise.
        assert (auc, history[snapshot].verdict.status) == (
            pytest.approx(float(shown), abs=0.02),
            verdict,
        )

    request.getfixturevalue("prometheus")  # where the services run, the program is installed
    gauges, port, config = free_port(), free_port(), Path("prometheus.yml")
    config.write_text(config.read_text().replace(":9464", f":{gauges}"))
    program, *flags = shlex.split(only("sh", "prometheus ").replace(":9090", f":{port}"))
    with ExitStack() as stack:
        server = start("serve", "runs/demo", "--set", f"monitor.port={gauges}")
        stack.enter_context(server)
        stack.callback(server.kill)
        # Debian's build would otherwise keep its data under /var.
        scraper = subprocess.Popen([program, *flags, "--storage.tsdb.path=tsdb"])
        stack.enter_context(scraper)
        stack.callback(scraper.kill)
        alert = 'ALERTS{alertname="PrivdriftPrivacyAlert", alertstate="firing", cohort="week-4"}'
        wait_until(lambda: server.poll() or series(port, alert), "the alert", timeout=180)
        assert server.poll() is None, server.stderr.read()
        (found,) = series(port, only("promql"))
    assert float(found["value"][1]) == pytest.approx(auc)
