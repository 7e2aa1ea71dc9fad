import pytest
from rich.progress import Progress

from privdrift.cli.output.progress_bars import Bars


@pytest.mark.parametrize("total", [3000, None])
def test_a_finished_job_has_a_full_bar_though_some_records_were_bad(total):
    display = Progress()
    bars = Bars(display, ["replay", "learner"])
    for job in ("replay", "learner"):
        bars.update(job, 2700, total)
    bars.finish("replay")
    assert [task.percentage for task in display.tasks] == [100, 90 if total else 0]
