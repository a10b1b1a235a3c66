"""Names that no type checker follows: the lazy ones, the registered ones and the moved ones."""

import importlib
import pkgutil

import pytest

import coldframe
from coldframe import moved, registry
from tests.release.surface import FAMILIES


def test_every_public_name_loads():
    assert [getattr(coldframe, name).__name__ for name in coldframe.__all__] == coldframe.__all__


def test_every_registered_string_names_code():
    plain = registry.tasks, registry.file_types, registry.tfds_decoders
    codes = [kind.get(name) for kind in plain for name in kind.names()]
    loaders = map(registry.weights_loaders.get, registry.weights_loaders.names())
    codes += [code for loader in loaders for code in (loader.read, loader.adapt) if code]
    for family in map(registry.variants, [*FAMILIES.split(","), "callback"]):
        codes += [family.get(name).build for name in family.names()]
    assert len(codes) > 20 and all(callable(registry.load(code)) for code in codes)


def test_an_old_path_gives_the_very_module_or_name_that_moved():
    for old, new in moved.MODULES.items():
        assert importlib.import_module(old) is importlib.import_module(new)
        assert importlib.import_module(new).__spec__.name == new
    for old, new in moved.NAMES.items():
        assert pkgutil.resolve_name(old) is pkgutil.resolve_name(new)
    with pytest.raises(ImportError):
        from coldframe.tasks.yolo import NoSuchTask  # noqa: F401
