"""Two runs that begin at the same moment with one `log.prefix`."""

import threading
import uuid
from concurrent.futures import ThreadPoolExecutor

from privdrift.streams import InputError
from privdrift.streams.transport.replay import ReplaySettings, replay
from support.streams import bare_run, dataset_of, numbered


def test_of_two_runs_that_find_the_topics_empty_one_is_refused(kafka, tmp_path):
    prefix, both_have_looked = f"test-{uuid.uuid4().hex}", threading.Barrier(2, timeout=120)

    def begin(name):
        with bare_run(tmp_path / name, brokers=kafka, prefix=prefix).connect() as stream:
            append = stream.log.append

            def first_append(*message):
                stream.log.append = append
                both_have_looked.wait()
                return append(*message)

            stream.log.append = first_append
            replay(stream, dataset_of(numbered(0, 100)), ReplaySettings())

    with ThreadPoolExecutor(2) as threads:
        started = [threads.submit(begin, name) for name in "ab"]
    (refusal,) = filter(None, (each.exception() for each in started))
    assert isinstance(refusal, InputError)
    assert "belong to another run" in str(refusal)
