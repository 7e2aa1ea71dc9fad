import pytest

from privdrift.streams import InputError
from privdrift.streams.run.folder import RunFolder
from support.commands import COMMANDS, SLOW, apart, assert_sigterm_stops, at_work
from support.runs import SMALL, run_jobs, sets

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("together", [False, True], ids=["apart", "run"])
def test_each_job_refuses_a_second_writer_and_stops_cleanly_on_sigterm(tmp_path, together):
    out = tmp_path / "run"
    commands = [("run", "--out", out, *sets(*SMALL, *SLOW))] if together else apart(out)
    with at_work(out, commands) as processes:
        for job in COMMANDS:
            with pytest.raises(InputError, match=rf"in use by another process \({job}\)"):
                run_jobs(out, *SLOW, jobs=[job])
        assert_sigterm_stops(processes)
        for job in COMMANDS:
            with RunFolder.open(out).claim(job):
                pass
