"""What this install or this system lacks, and how to get it."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

from .errors import InputError

LEFT_OUT = ("torch", "torchvision", "opacus")
"""What privdrift-lite does without."""
SYSTEMS = "privdrift supports Linux and macOS. On Windows, use WSL"


def installed() -> tuple[str, str]:
    """The name of the distribution, and its version."""
    from importlib.metadata import distributions

    found = (each for name in ("privdrift", "privdrift-lite") for each in distributions(name=name))
    return next(((each.name, each.version) for each in found), ("privdrift", "unknown"))


def installing(extra: str) -> str:
    """A remedy's first part. It names no package to fetch, since privdrift is in no index."""
    source = "." if installed()[0] == "privdrift" else "./deploy/lite"
    return f"Run `pip install '{source}[{extra}]'` in privdrift's source folder"


def require(package: str) -> None:
    """Refuse at once what would fail later for want of one of `LEFT_OUT`."""
    if find_spec(package) is None:
        raise _lacking(package)


def require_extra(extra: str, *packages: str) -> None:
    for package in packages:
        if find_spec(package) is None:
            raise InputError(f"this needs {package}, which is not installed. {installing(extra)}.")


@contextmanager
def naming_missing_packages() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        if (package := str(error.name).partition(".")[0]) not in LEFT_OUT:
            raise
        raise _lacking(package) from None


def is_supported() -> bool:
    """Processes that share a run folder rely on POSIX locks and signals."""
    try:
        import fcntl  # noqa: F401
    except ImportError:
        return False
    return True


def require_supported_system() -> None:
    if not is_supported():
        raise InputError(f"this command cannot run on this system. {SYSTEMS}.")


def _lacking(package: str) -> InputError:
    return InputError(
        f"this needs {package}, which is not installed. Run `pip install {' '.join(LEFT_OUT)}`."
    )
