"""The engine knows no task, no task needs another, and one folder knows TensorFlow's internals."""

import ast
import functools
import re
import shutil

import pytest

from tests.support import ROOT, start

TASKS = sorted(path.parent.name for path in ROOT.glob("coldframe/tasks/*/recipes.py"))
NEEDS = {"context": "retinanet", "masks": "detector"}
BUILD_ALL = """
import coldframe
from coldframe import registry
assert coldframe.__file__.startswith("{folder}")
recipes = map(coldframe.get_experiment, registry.experiments.names())
print(*sorted({{type(coldframe.get_task(r.task)).__module__.split(".")[2] for r in recipes}}))
coldframe.run, coldframe.load, coldframe.export, coldframe.evaluate
"""


def test_no_task_metric_or_decoder_is_named_in_the_engine():
    names = "|".join({*TASKS, "context_features"} - {"context"})  # TensorFlow has contexts too.
    words = rf"\b({names}|bank|box|boxes|AP\d*|PCK|accuracy)\b|hit@|_px\b|\w_decoder\b"
    sources = {path: path.read_text() for path in ROOT.glob("coldframe/engine/**/*.py")}
    found = {
        path.name: m[0] for path, text in sources.items() if (m := re.search(words, text, re.I))
    }
    assert len(sources) > 20 and not found


@pytest.mark.slow
@pytest.mark.parametrize("kept", TASKS)
def test_a_task_works_with_the_folders_of_the_others_deleted(tmp_path, kept):
    left = sorted({kept, NEEDS.get(kept, kept)})
    shutil.copytree(ROOT / "coldframe", tmp_path / "coldframe")
    for name in set(TASKS) - set(left):
        shutil.rmtree(tmp_path / "coldframe/tasks" / name)
    code = f"import sys; sys.path.insert(0, '{tmp_path}')" + BUILD_ALL.format(folder=tmp_path)
    process = start("-c", code)
    assert " ".join(left) in process.communicate()[0].splitlines() and process.returncode == 0


def internals_in(source):
    """Private modules of TensorFlow and Keras, and private attributes that we do not define."""
    found = re.findall(r"tensorflow\.(?:python|core|compiler)|keras\.src|__internal__", source)
    used = set(re.findall(r"\.(_[a-z]\w*)", source))
    used |= set(re.findall(r'attr\([\w.]+, "(_[a-z]\w*)"', source))
    return found + sorted(used - own_private_names())


@functools.cache
def own_private_names():
    names = {"_replace", "_asdict", "_fields", "_make", "_getframe", "_option_string_actions"}
    for path in ROOT.glob("coldframe/**/*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            match node:
                case ast.FunctionDef(name) | ast.Name(name, ast.Store()):
                    names.add(name)
                case ast.Attribute(ast.Name("self"), name, ast.Store()):
                    names.add(name)
    return names


def test_only_the_tuning_folder_leans_on_the_internals_of_tensorflow_and_keras():
    found = {path: internals_in(path.read_text()) for path in ROOT.glob("coldframe/**/*.py")}
    tuning = ROOT / "coldframe/ops/tuning"
    assert {"tensorflow.python", "_flatten_layers"} <= set(found[tuning / "internals.py"])
    assert not {path: names for path, names in found.items() if names and path.parent != tuning}
