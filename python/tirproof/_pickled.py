"""A Python function as a file, so that another process can call it."""

from __future__ import annotations

import base64
import importlib.machinery
import io
import marshal
import sys
from collections.abc import Callable
from pathlib import Path
from types import CodeType, ModuleType

from . import _core

_FILE = '''"""A function that tirproof pickled, for Python {version}."""

import base64
import pickle
import sys

sys.path += {folders!r}
{name} = pickle.loads(
    base64.b64decode(
{data}
    )
)
'''


def _import_root(module: ModuleType) -> str | None:
    """The folder from which another process can import the module, if there is one."""
    file = getattr(module, "__file__", None)
    if file is None or module.__name__ == "__main__":
        return None
    top, *rest = module.__name__.split(".")
    path = Path(file).absolute()
    parents = path.parents[len(rest) + (path.stem == "__init__") :]
    if parents and importlib.machinery.PathFinder.find_spec(top, [str(parents[0])]):
        return str(parents[0])
    return None


def write_function(function: Callable[..., object], name: str, path: Path) -> Path:
    """Writes a Python file that defines `name` as the function, and returns its path.

    A module's function is imported from there. A closure, a lambda, or a function of a notebook or a script
    is saved whole, with the values that it uses. The file stands alone, so a copy of it works too.
    """
    import cloudpickle

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, value: object) -> object:
            # cloudpickle drops the file's name, by which a failure is placed.
            if isinstance(value, CodeType):
                return marshal.loads, (marshal.dumps(value),)
            return super().reducer_override(value)

    pickled = io.BytesIO()
    module = sys.modules.get(getattr(function, "__module__", None) or "")
    root = _import_root(module) if module else None
    # A module that was loaded from a path, as pytest may load a test, has no name to be imported by.
    whole = root is None and hasattr(module, "__file__")
    whole = whole and getattr(module, "__name__", "") not in cloudpickle.list_registry_pickle_by_value()
    if whole:
        cloudpickle.register_pickle_by_value(module)
    try:
        Pickler(pickled).dump(function)
    except Exception as error:
        label = getattr(function, "__qualname__", type(function).__name__)
        raise _core.InputError(
            f"`{label}` runs in another process, but uses a value that cannot be pickled: {error}. "
            "Make that value inside the function, or put the function in a file"
        ) from error
    finally:
        if whole:
            cloudpickle.unregister_pickle_by_value(module)
    data = base64.b64encode(pickled.getvalue()).decode()
    text = _FILE.format(
        version="{}.{}".format(*sys.version_info),
        folders=[root] if root else [],
        name=name,
        data="\n".join(f'        "{data[i : i + 96]}"' for i in range(0, len(data), 96)),
    )
    path.write_text(text, encoding="utf-8")
    return path
