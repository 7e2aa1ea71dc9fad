"""How processes with folders of their own come to agree on one run."""

import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from privdrift.cli.config.loading import build_config
from privdrift.cli.processes.jobs import do_job
from privdrift.cli.run_folder.opening import resolve_config, stored_config
from privdrift.learners.snapshots.model_sets import LEARNER
from privdrift.streams import InputError
from privdrift.streams.formats import Format
from privdrift.streams.progress import silent
from privdrift.streams.run.folder import RunFolder
from privdrift.streams.storage import lease
from privdrift.streams.storage.bucket import BucketPath
from privdrift.streams.storage.checksums import dump_sealed, load_sealed
from support.buckets import everything, manifest, opened, root, storage

SECRET = "PRIVDRIFT_RUN_SECRET"


@pytest.fixture
def join(s3, kafka, tmp_path):
    return lambda name, *more: opened(tmp_path / name, *storage(s3), f"log.brokers={kafka}", *more)


def test_processes_that_start_together_make_one_run(join):
    with ThreadPoolExecutor(4) as pool:
        folders = list(pool.map(lambda name: join(name, "seed="), "abcd"))
    assert len({(folder.id, folder.key, folder.signing_key) for folder in folders}) == 1
    assert RunFolder.open(folders[2].path) == folders[2]
    other = join("e", "seed=", f"storage.url={folders[0].bucket}-other")
    assert len({other.key, other.signing_key, folders[0].key, folders[0].signing_key}) == 4


def test_the_bucket_holds_no_key_seed_or_secret(s3, join, tmp_path):
    seeds = "seed=7310552914", "dp.noise=1", "dp.seed=6201948873"
    folder = join("a", *seeds)
    assert join("b", *seeds).key == opened(tmp_path / "alone", *seeds).key
    stored = b"".join(everything(s3).values()).decode()
    secrets = os.environ[SECRET], os.environ["AWS_SECRET_ACCESS_KEY"]
    for text in (folder.key.hex(), folder.signing_key.hex(), "7310552914", "6201948873", *secrets):
        assert text not in stored
    assert not any(text in (folder.path / "run.json").read_text() for text in secrets)


@pytest.mark.parametrize(
    ("secret", "message"),
    [("", "is not set"), ("hunter2", "fewer than 32"), ("hunter2" * 5, "is not the secret")],
)
def test_a_missing_short_or_wrong_secret_is_refused(join, monkeypatch, tmp_path, secret, message):
    made, right = join("a"), os.environ[SECRET]
    monkeypatch.setenv(SECRET, secret)
    for name in "ab":
        with pytest.raises(InputError, match=message) as raised:
            join(name)
        assert "hunter2" not in str(raised.value)
    assert not (tmp_path / "b").exists()
    monkeypatch.setenv(SECRET, f"{right}\n")
    assert join("b").signing_key == made.signing_key


def test_a_config_that_was_changed_in_the_bucket_is_refused(s3, join):
    join("a")
    file = root(s3) / "run.json"
    fields = load_sealed(file.read_bytes(), Format(), "")
    fields["config"]["holdout"]["share"] = 0.1
    file.put(dump_sealed(fields, Format()))
    with pytest.raises(InputError, match="without the run's secret"):
        join("b", "holdout.share=0.1")
    file.put(file.read_bytes()[:-5])
    with pytest.raises(InputError, match=r"run\.json is damaged"):
        join("a")


def test_another_config_is_taken_only_until_something_depends_on_it(join, monkeypatch, tmp_path):
    monkeypatch.setattr(lease, "TERM_SECONDS", 20)
    monkeypatch.setattr(lease, "_BEATS", 200)
    first = join("a")
    with pytest.raises(InputError, match=r"seed was 1, not 2\..* another storage\.url"):
        join("b", "seed=2")
    assert not RunFolder.exists(tmp_path / "b")
    with first.claim("learner"), pytest.raises(InputError, match=r"epochs was 2, not 3.* in use"):
        join("b", "learner.epochs=3")
    second = join("b", "learner.epochs=3", "learner.threads=1")
    with pytest.raises(InputError, match="epochs was 3, not 2"):
        do_job("learner", stored_config(first), first, silent, supervised=True)
    with second.claim("learner"):
        LEARNER.store(second.path).write(manifest(1), {})
    with pytest.raises(InputError, match="epochs was 3, not 2"):
        join("c")
    assert join("a", "learner.epochs=3").id == first.id


def test_an_embedded_log_is_not_shared_between_folders(s3, tmp_path):
    made = opened(tmp_path / "a", *storage(s3))
    with pytest.raises(InputError, match=r"embedded log.* log\.brokers"):
        opened(tmp_path / "b", *storage(s3))
    (made.path / "run.json").unlink()  # as after a crash between the bucket and the folder
    assert opened(tmp_path / "a", *storage(s3)) == made


def test_a_folder_follows_its_run_to_a_copy_and_to_nothing_else(s3, join, kafka, tmp_path):
    made, moved = join("a"), s3["url"] + "-moved"
    with pytest.raises(InputError, match="holds no run"):
        join("a", f"storage.url={moved}")
    join("b", f"storage.url={s3['url']}-other")
    with pytest.raises(InputError, match="holds another run"):
        join("a", f"storage.url={s3['url']}-other")
    with pytest.raises(InputError, match="was 'a bucket', not 'the run folder'"):
        opened(made.path, "storage.url=", "storage.endpoint=")
    opened(tmp_path / "c", f"log.brokers={kafka}")
    with pytest.raises(InputError, match="was 'the run folder', not 'a bucket'"):
        join("c")
    for name, content in everything(s3).items():
        (root(s3 | {"url": moved}) / name).put(content)
    assert join("a", f"storage.url={moved}/").id == made.id
    assert str(LEARNER.store(made.path).path) == f"{moved}/snapshots/learner"


def test_a_prefix_of_other_objects_is_left_alone(s3, join):
    (root(s3) / "thesis.txt").put(b"mine")
    with pytest.raises(InputError, match="holds other objects"):
        join("a")
    assert everything(s3) == {"thesis.txt": b"mine"}


def test_a_store_that_ignores_conditions_is_refused(join, monkeypatch):
    ask = BucketPath._ask

    def careless(path, method, **request):
        return ask(path, method, **{k: v for k, v in request.items() if k != "IfMatch"})

    monkeypatch.setattr(BucketPath, "_ask", careless)
    with pytest.raises(InputError, match="ignores If-None-Match or If-Match"):
        join("a")


@pytest.mark.parametrize(
    ("section", "message"),
    [
        ({"url": "s3://me:hunter2@bucket/run"}, "s3://bucket/prefix"),
        ({"url": "gs://bucket/run"}, "s3://bucket/prefix"),
        ({"url": "s3://bucket/../run"}, "s3://bucket/prefix"),
        ({"url": "s3://bucket", "endpoint": "http://me:hunter2@127.0.0.1"}, "no password"),
        ({"url": "s3://bucket", "endpoint": "127.0.0.1:8333"}, "https://host:port"),
        ({"endpoint": "http://127.0.0.1"}, "needs storage.url"),
        ({"url": "s3://bucket", "secret_key": "hunter2"}, "unknown config key"),
    ],
)
def test_a_wrong_section_is_refused_without_its_secrets(section, message):
    with pytest.raises(InputError, match=message) as raised:
        build_config({"storage": section})
    assert "hunter2" not in str(raised.value)


def test_loopback_flower_under_dp_is_refused():
    table = {"storage": {"url": "s3://bucket"}, "log": {"brokers": "127.0.0.1"}, "dp": {"noise": 1}}
    with pytest.raises(InputError, match="lasting disks"):
        build_config(table | {"federation": {"clients": 2, "engine": "flower"}})


def test_a_process_without_the_file_does_not_guess_the_model(tmp_path):
    data = "data.name=file", f"data.path={json.dumps(str(tmp_path / 'a.csv'))}", "data.label=y"
    overrides = *data, "storage.url=s3://bucket"
    with pytest.raises(InputError, match=r"set learner\.model"):
        resolve_config(None, tmp_path / "run", overrides)
    config = resolve_config(None, tmp_path / "run", (*overrides, "learner.model=mlp"))
    assert config.learner.epochs == 5
