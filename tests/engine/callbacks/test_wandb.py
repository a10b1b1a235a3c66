import sys
from types import SimpleNamespace

import coldframe
from coldframe.configs.trackers import WandbConfig
from coldframe.engine.callbacks.base import RunState
from coldframe.engine.callbacks.wandb import Wandb


def test_a_run_that_does_not_train_sends_and_stores_nothing(tmp_path, monkeypatch, logged):
    monkeypatch.setitem(sys.modules, "wandb", SimpleNamespace())
    run = RunState(
        coldframe.get_experiment("segmenter_small"), str(tmp_path), "eval", None, None, 0
    )
    callback = Wandb(WandbConfig())
    callback.on_start(run)
    callback.on_evaluation(run, {})
    callback.on_end(run)
    [said] = logged
    assert "only a run that trains" in said and not any(tmp_path.iterdir())
