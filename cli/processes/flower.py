"""What the commands do for a federated run: keep its Flower processes."""

from collections.abc import Iterator
from contextlib import contextmanager
from subprocess import Popen

from ...learners.federated.flower.loopback import loopback
from ...learners.federated.flower.programs import connection_file
from ...streams.errors import InputError, RunError
from ...streams.run.folder import RunFolder
from ..config.sections import Config
from ..output.terminal import messages, printable
from ..run_folder.opening import as_stored, open_run
from .jobs import check_packages
from .threads import thread_budget


@contextmanager
def own_flower(config: Config, folder: RunFolder) -> Iterator[list[Popen]]:
    """Flower's processes on loopback, if the config calls for them."""
    settings = config.federation
    if settings.clients is None or not settings.flower or settings.superlink:
        yield []
        return
    from joblib import cpu_count

    # The learner and the references only wait, so the nodes have the cores of both.
    cores = cpu_count()
    share = cores - thread_budget(config, "monitor", cores)
    with loopback(folder, settings.clients, max(1, share // settings.asked)) as processes:
        logs = connection_file(folder).parent
        messages.print(printable(f"Flower is on loopback, with its logs in {logs}"))
        yield processes


def keep_flower(config: Config) -> None:
    """Until Ctrl-C. A node that dies is for the learner to count, but the SuperLink is needed."""
    if not config.federation.flower:
        raise InputError('this config has no Flower clients. Set federation.engine = "flower".')
    if name := config.federation.superlink:
        raise InputError(
            f"this run's SuperLink is your own, {name!r}. Leave federation.superlink out to have "
            "one started."
        )
    check_packages(config, "learner")
    # The nodes read the config from the folder.
    folder = open_run(config, replays=False).pin(as_stored(config))
    with own_flower(config, folder) as (superlink, *_):
        superlink.wait()
    log = connection_file(folder).with_name("superlink.log")
    raise RunError(f"Flower's SuperLink has stopped; see {log}. Then run the command again.")
