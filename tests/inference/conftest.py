import functools
import json

import pytest


@pytest.fixture(scope="session")
def exact_models():
    """`scenes.colours` and `scenes.corners` by name, each loaded once."""
    from coldframe import registry
    from coldframe.inference.predictor import Predictor
    from tests.inference import scenes

    @functools.cache
    def load(name):
        with pytest.MonkeyPatch.context() as patch:
            patch.setitem(registry.models._entries, name, getattr(scenes, name))
            model = Predictor(name)
        model._batched = lambda examples, batch_size: map(scenes.found_in, examples)
        return model

    return load


@pytest.fixture
def command(exact_models, tmp_path, monkeypatch):
    """Runs `predict` in `tmp_path`, into out/. It gives the entries, or checks a failing status."""
    from coldframe.cli.main import main

    monkeypatch.setattr("coldframe.inference.predictor.load", lambda n, **_: exact_models(n))
    monkeypatch.chdir(tmp_path)

    def command(*words, model="colours", status=0):
        assert main(["predict", f"--model={model}", "--out=out", *words]) == status
        path = tmp_path / "out/predictions.json"
        return json.loads(path.read_text()) if path.exists() else None

    return command
