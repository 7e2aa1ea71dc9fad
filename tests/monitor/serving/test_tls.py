import codecs
import shutil
import socket
import ssl
from urllib.error import URLError

import pytest

from privdrift.cli.config.loading import build_config
from privdrift.monitor.serving.gauges import Gauges
from privdrift.monitor.serving.server import serving
from privdrift.monitor.serving.tls import Certificate
from privdrift.streams import InputError
from support.certificates import fetch, issue
from support.prometheus import opener
from support.runs import run_jobs


@pytest.fixture
def files(tmp_path):
    return issue(tmp_path / "served")


@pytest.fixture
def url(files):
    with serving(Gauges("run"), lambda: "page", "127.0.0.1", 0, Certificate(*files)) as url:
        yield url


def address(url):
    return "127.0.0.1", int(url.rpartition(":")[2])


def test_every_route_is_served_over_https_and_none_in_the_clear(url, files, capfd):
    assert url.startswith("https://")
    with pytest.raises(OSError):
        opener.open(f"{url.replace('https', 'http')}/metrics", timeout=20)
    assert (fetch(url, files[0]), fetch(f"{url}/healthz", files[0])) == ("page", "ok\n")
    assert "privdrift_monitor_start_timestamp_seconds" in fetch(f"{url}/metrics", files[0])
    assert capfd.readouterr().err == ""


def test_the_end_of_the_gauges_is_told_from_a_cut_connection(url, files):
    wrap = ssl.create_default_context(cafile=files[0]).wrap_socket
    plain = socket.create_connection(address(url), timeout=20)
    with wrap(plain, server_hostname="127.0.0.1", suppress_ragged_eofs=False) as client:
        client.sendall(b"GET /metrics HTTP/1.0\r\n\r\n")
        assert b"privdrift_" in b"".join(iter(client.recv, b""))


def test_a_client_that_never_shakes_hands_holds_up_no_other(url, files):
    with socket.create_connection(address(url)):
        assert fetch(url, files[0]) == "page"


def test_a_renewal_is_served_once_both_files_are_new(url, files, tmp_path, caplog):
    old, new = shutil.copy(files[0], tmp_path), issue(tmp_path / "renewed")
    shutil.copy(new[0], files[0])
    assert [fetch(url, old), fetch(url, old)] == ["page", "page"]
    assert caplog.text.count("earlier certificate stays") == 1
    files[1].unlink()
    assert fetch(url, old) == "page"
    shutil.copy(new[1], files[1])
    assert fetch(url, new[0]) == "page"
    with pytest.raises(URLError, match="CERTIFICATE_VERIFY_FAILED"):
        fetch(url, old)


def test_one_file_saved_on_windows_may_hold_both(files, tmp_path):
    both = tmp_path / "both.pem"
    text = b"".join(file.read_bytes() for file in files)
    both.write_bytes(codecs.BOM_UTF8 + text.replace(b"\n", b"\r\n"))
    with serving(Gauges("run"), lambda: "page", "127.0.0.1", 0, Certificate(both, both)) as url:
        assert fetch(url, files[0]) == "page"


@pytest.mark.parametrize(("given", "lacking"), [("certfile", "keyfile"), ("keyfile", "certfile")])
def test_half_a_configuration_is_an_error(given, lacking):
    with pytest.raises(InputError, match=f"monitor: ssl_{given} needs ssl_{lacking}"):
        build_config({}, [f"monitor.ssl_{given}=tls.pem"])


def test_files_that_cannot_be_used_are_named_with_the_cause(files, tmp_path):
    faults = {
        "ssl_certfile .*absent: No such file": (tmp_path / "absent", files[1]),
        "ssl_keyfile .*: Is a directory": (files[0], tmp_path),
        "tls.key with .*tls.crt.* Name a PEM certificate": files[::-1],
        "key values mismatch": (files[0], issue(tmp_path / "other")[1]),
        "ssl_keyfile .* has a passphrase": issue(tmp_path / "locked", passphrase="secret"),
    }
    for message, pair in faults.items():
        with pytest.raises(InputError, match=message):
            Certificate(*pair)


def test_the_monitor_of_a_run_serves_https(files, tmp_path, monkeypatch, caplog):
    answers = []

    def watch(*_, **__):
        (url,) = {each.args[0] for each in caplog.records if each.msg.startswith("Gauges at")}
        answers.append((url.partition(":")[0], fetch(f"{url}/healthz", files[0])))

    caplog.set_level("INFO", "privdrift")
    monkeypatch.setattr("privdrift.monitor.live.loop.watch", watch)
    keys = f"monitor.ssl_certfile={files[0]}", f"monitor.ssl_keyfile={files[1]}"
    run_jobs(tmp_path / "run", *keys, jobs=["monitor"])
    assert answers == [("https", "ok\n")]
