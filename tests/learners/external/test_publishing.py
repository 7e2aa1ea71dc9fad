import shutil

import numpy as np
import pytest

from privdrift.learners.external.publishing import publish, source_of
from privdrift.learners.snapshots.model_sets import LEARNER
from privdrift.streams import InputError, RunError
from support.onnx_files import linear
from support.runs import audits
from support.topics import Topic, loan


@pytest.fixture
def topic(kafka, tmp_path):
    topic = Topic(kafka, tmp_path, 1)
    topic.write([loan(n) for n in range(400)])
    topic.open("own_trainer")
    topic.do("replay")
    (tmp_path / "model.onnx").write_bytes(linear(np.eye(3, 2)).SerializeToString())
    return topic


def offer(topic, offset):
    return publish(
        topic.run, topic.config.trainer, topic.out.parent / "model.onnx", {0: offset}, None
    )


@pytest.mark.slow
def test_a_damaged_newest_snapshot_is_named_and_followed_by_a_new_one(topic, caplog):
    store = LEARNER.store(topic.out)
    offer(topic, 100)
    source = source_of(store, offer(topic, 200))
    for number, name in enumerate(("manifest.json", "source.json", "model.onnx"), 2):
        (file := store.manifest_file(number).parent / name).write_bytes(b"{")
        with pytest.raises(InputError, match="150 goes backwards"):
            offer(topic, 150)
        again = offer(topic, 200)
        assert (again.number, source_of(store, again)) == (number + 1, source)
        assert f"{file} is damaged" in caplog.text
    topic.do("monitor")
    assert audits(topic.out)[-1].snapshot == "5"


def test_an_older_copy_of_the_folder_gives_no_number_out_again(topic):
    offer(topic, 100)
    offer(topic, 200)
    shutil.rmtree(LEARNER.store(topic.out).manifest_file(2).parent)
    with pytest.raises(RunError, match="behind its log"):
        offer(topic, 250)
