"""Loads plugins: installed packages that declare an entry point, and local modules or files.

A plugin is a module that calls the `register_*` functions when it is imported.
"""

import importlib
import importlib.util
import os
import sys
import traceback
from pathlib import Path

from coldframe.errors import ConfigError

GROUP = "coldframe.plugins"

loaded: dict[str, str] = {}
"""Each plugin by name, with how to get it: for a run to record."""
broken: dict[str, str] = {}
"""The error of each installed plugin that failed to load."""
_searched = False


def load_installed() -> None:
    """Loads each once. One that fails is noted in `broken`, and stops nothing else."""
    global _searched
    if _searched:
        return
    _searched = True
    from importlib import metadata

    for entry in metadata.entry_points(group=GROUP):
        try:
            entry.load()
        except (Exception, SystemExit) as error:
            broken[entry.name] = describe(error)
        else:
            package = f"{entry.dist.name} {entry.dist.version}" if entry.dist else entry.module
            loaded[entry.module] = f"install the package {package}"


def load_plugin(name: str) -> None:
    """Imports a module by name, looking in the current folder too, or a `.py` file by path."""
    is_file = name.endswith(".py") or os.sep in name
    path = Path(name).expanduser().absolute()
    module = path.stem if is_file else name
    if is_file and not (path.is_file() or (path / "__init__.py").is_file()):
        raise ConfigError(f"--plugin={name}: there is no such file.")
    # Last, so that a file beside the plugin cannot stand in for a library.
    sys.path.append(str(path.parent) if is_file else os.getcwd())
    try:
        found = importlib.util.find_spec(module)
        if (
            found
            and is_file
            and not Path(str(found.origin)).resolve().is_relative_to(path.resolve())
        ):
            raise ConfigError(
                f"--plugin={name}: {found.origin} has the same name. Rename the file."
            )
        if found is None:
            raise ConfigError(f"--plugin={name}: there is no such module. Give a name or a path.")
        importlib.import_module(module)
    except ConfigError:
        raise
    except Exception as error:
        raise ConfigError(f"--plugin={name} failed to load: {describe(error)}") from error
    loaded.setdefault(module, f"pass --plugin={path if is_file else name}")


def describe(error: BaseException) -> str:
    """The error, and the last place outside coldframe and the import system where it arose."""
    here = os.path.dirname(__file__) + os.sep
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [
        f
        for f in frames
        if not f.filename.startswith((here, "<")) and "importlib" not in f.filename
    ]
    place = f" ({theirs[-1].filename}:{theirs[-1].lineno})" if theirs else ""
    return f"{type(error).__name__}: {error}{place}"
