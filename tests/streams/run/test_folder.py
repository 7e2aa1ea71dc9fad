import json
import shutil

import pytest

from privdrift.streams import InputError
from privdrift.streams.run.folder import RunFolder


def test_a_seed_fixes_the_roles_but_never_the_signing_key(tmp_path):
    seeds = {"a": 1, "b": 1, "c": None, "d": None}
    a, b, c, d = (RunFolder.create(tmp_path / name, {}, seed) for name, seed in seeds.items())
    assert a.key == b.key
    assert len({a.key, c.key, d.key}) == 3
    assert a.signing_key != b.signing_key
    assert RunFolder.create(tmp_path / "c", {"other": 1}, None) == c


def test_only_the_owner_may_read_it(tmp_path):
    folder = RunFolder.create(tmp_path / "run", {}, None)
    assert folder.path.stat().st_mode & 0o077 == 0
    assert (folder.path / "run.json").stat().st_mode & 0o077 == 0


def test_a_folder_of_other_files_is_left_alone(tmp_path):
    (tmp_path / "thesis.txt").write_text("mine")
    with pytest.raises(InputError, match="other files"):
        RunFolder.create(tmp_path, {}, None)
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.txt"]


def test_a_copy_without_the_empty_lock_files_is_still_the_run(tmp_path):
    made = RunFolder.create(tmp_path / "run", {}, None)
    copy = shutil.copytree(made.path, tmp_path / "copy", ignore=shutil.ignore_patterns("locks"))
    assert RunFolder.create(copy, {}, None).key == made.key


def test_one_job_has_one_process(tmp_path):
    folder = RunFolder.create(tmp_path, {}, None)
    refused = pytest.raises(InputError, match="in use")
    with folder.claim("learner"), folder.claim("monitor"), refused, folder.claim("learner"):
        pass
    with folder.claim("learner"):
        pass


@pytest.mark.parametrize(
    ("content", "cause"), [("{", "is damaged"), (json.dumps({"format": 2}), "Upgrade")]
)
def test_a_damaged_or_newer_folder_is_refused(tmp_path, content, cause):
    (tmp_path / "run.json").write_text(content)
    with pytest.raises(InputError, match=cause):
        RunFolder.open(tmp_path)


def test_only_a_hosts_own_keys_can_be_edited(tmp_path):
    config = {"log": {"brokers": "a:1", "partitions": 2}, "learner": {"device": "cpu", "epochs": 3}}
    assert RunFolder.create(tmp_path, config, 1).config == config
    text = (file := tmp_path / "run.json").read_text()

    edited = text.replace("a:1", "b:2").replace('"cpu"', '"cuda"').replace("\n", "\r\n")
    file.write_text(edited, "utf-8-sig")
    assert RunFolder.open(tmp_path).config == {
        "log": {"brokers": "b:2", "partitions": 2},
        "learner": {"device": "cuda", "epochs": 3},
    }
    file.write_text(text.replace('"epochs": 3', '"epochs": 4'))
    with pytest.raises(InputError, match="checksum does not match"):
        RunFolder.open(tmp_path)
    file.write_text(text.replace("learner.device", "learner.epochs"))
    with pytest.raises(InputError, match="cannot differ from host to host"):
        RunFolder.open(tmp_path)
