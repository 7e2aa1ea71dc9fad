"""The code behind an object. A pickle has only the names of imported code, which hides changes."""

import inspect
import io
import sysconfig
from pathlib import Path
from types import ModuleType

import cloudpickle

_INSTALLED = [Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib")]


def sources_of(thing: object) -> dict[str, bytes]:
    """By name: each module that it refers to, and all that the user's own among them import."""
    found: dict[str, bytes] = {}

    def note(each: object) -> None:
        if not (inspect.isclass(each) or inspect.isfunction(each) or isinstance(each, ModuleType)):
            return
        module = inspect.getmodule(each)
        file = getattr(module, "__file__", None)
        # What `__main__` defines is pickled whole.
        if module is None or file is None or module.__name__ in (*found, "__main__"):
            return
        found[module.__name__] = (path := Path(file)).read_bytes()
        if not any(map(path.is_relative_to, _INSTALLED)):
            for value in list(vars(module).values()):
                note(value)
                note(type(value))

    class Walker(cloudpickle.Pickler):
        def persistent_id(self, obj: object) -> None:
            note(obj)

    Walker(io.BytesIO()).dump(thing)
    return found
