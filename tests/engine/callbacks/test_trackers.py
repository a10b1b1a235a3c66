"""Against a real MLflow store on disk, and W&B in its offline mode."""

import json
import signal
import socket
import sys

import pytest

import coldframe
from coldframe.engine.callbacks.mlflow import _allowed
from tests.support import metrics, start
from tests.tiny import labelled_folder, line_data

pytestmark = pytest.mark.slow

KILLER = """
import os, signal, time, coldframe
class Kill(coldframe.Callback):
    def on_summary(self, run, line):
        if run.step == 7 and not os.path.exists(mark := run.model_dir + "/killed"):
            open(mark, "w").close()
            while not is_sent(run):
                time.sleep(0.1)
            os.kill(os.getpid(), signal.SIGKILL)
def is_sent(run):
    import mlflow
    client = mlflow.MlflowClient()
    runs = client.search_runs([e.experiment_id for e in client.search_experiments()])
    return runs and len(client.get_metric_history(runs[0].info.run_id, "train/loss")) == 7
coldframe.register_callback("kill", Kill)
"""
EVERY_STEP = "trainer.summary_interval=1,trainer.validation_interval=4"


@pytest.fixture
def store(tmp_path, monkeypatch):
    import mlflow

    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri := f"sqlite:///{tmp_path}/mlflow.db")
    client = mlflow.MlflowClient(uri)
    client.create_experiment("coldframe", str(tmp_path / "artifacts"))
    return client


def only_run(client):
    [run] = client.search_runs([client.get_experiment_by_name("coldframe").experiment_id])
    return run


def test_a_killed_and_resumed_run_is_in_mlflow_once_with_each_step_once(store, tmp_path):
    (tmp_path / "killer.py").write_text(KILLER)
    flags = ["train", "--plugin=tests.tiny", f"--plugin={tmp_path}/killer.py", "--experiment=line"]
    settings = line_data(tmp_path), EVERY_STEP, "trainer.callbacks=[mlflow,kill]"
    flags += [f"--model_dir={tmp_path}/run", *(f"--params_override={text}" for text in settings)]
    for steps, status in ((10, -signal.SIGKILL), (12, 0)):
        process = start("-m", "coldframe", *flags, f"--params_override=trainer.train_steps={steps}")
        output = process.communicate(timeout=300)[0]
        assert process.returncode == status, output
    assert "ckpt-4" in output
    run = only_run(store)
    for split in ("train", "validation"):
        sent = store.get_metric_history(run.info.run_id, f"{split}/loss")
        lines = metrics(tmp_path / "run", split)
        assert sorted(m.step for m in sent) == [line["step"] for line in lines]
        assert {m.step: m.value for m in sent} == pytest.approx(
            {n["step"]: n["loss"] for n in lines}
        )
    assert (run.info.status, run.data.params["trainer.train_steps"]) == ("FINISHED", "10")
    assert run.data.tags["now.trainer.train_steps"] == "12"


def test_pictures_the_report_and_awkward_names_reach_both_trackers(store, tmp_path, logged):
    labelled_folder(tmp_path / "images", {"train": ["=SUM(1)", "../&lt;a&gt;"] * 3})
    overrides = {"trainer.callbacks": ["mlflow", {"wandb": {"mode": "offline"}}]}
    options = {"experiment": "tiny_retinanet", "model_dir": tmp_path / "run"}
    coldframe.train(tmp_path / "images", overrides=overrides, **options)
    run = only_run(store)
    assert {a.path for a in store.list_artifacts(run.info.run_id)} == {
        "report.html",
        "validation.png",
    }
    assert len([key for key in run.data.metrics if key.startswith("validation/AP/")]) == 2
    media = {path.suffix for path in (tmp_path / "run/wandb").glob("offline-*/files/media/*/*")}
    assert media == {".png", ".html"} and not [line for line in logged if "be reached" in line]
    assert _allowed("validation/AP/a+") != _allowed("validation/AP/a*")


def history(path):
    """The rows in one of W&B's offline logs."""
    from wandb.proto.wandb_internal_pb2 import Record

    content, at, record, rows = path.read_bytes(), 7, b"", []
    while at + 7 <= len(content):
        if -at % 2**15 < 7:  # LevelDB's log: a block's last few bytes are padding.
            at += -at % 2**15
        size, kind = int.from_bytes(content[at + 4 : at + 6], "little"), content[at + 6]
        record, at = record + content[at + 7 : at + 7 + size], at + 7 + size
        if kind in (1, 4):
            items, record = Record.FromString(record).history.item, b""
            rows.append({i.key or ".".join(i.nested_key): json.loads(i.value_json) for i in items})
    return [row for row in rows if row]


def test_a_resumed_run_keeps_its_wandb_id_and_sends_each_step_once(train, tmp_path):
    for steps in (4, 8):
        train(
            "run",
            EVERY_STEP,
            f"trainer.train_steps={steps}",
            "trainer.callbacks=[wandb]",
            mode="train_and_eval",
        )
    logs = sorted((tmp_path / "run/wandb").glob("offline-*/*.wandb"))
    rows = [row for log in logs for row in history(log)]
    assert len({log.name for log in logs}) == 1 and [row["_step"] for row in rows] == [*range(1, 9)]
    assert [row["train/loss"] for row in rows] == [
        n["loss"] for n in metrics(tmp_path / "run", "train")
    ]
    assert [row["_step"] for row in rows if "validation/loss" in row] == [4, 8]


def test_a_tracker_that_is_down_warns_and_catches_up_later(store, train, tmp_path, logged):
    with socket.socket() as closed:  # Ours, and not listening.
        closed.bind(("127.0.0.1", 0))
        down = {"tracking_uri": f"http://127.0.0.1:{closed.getsockname()[1]}"}
        train("run", EVERY_STEP, {"trainer.callbacks": [{"mlflow": down}]})
    assert metrics(tmp_path / "run")[-1]["step"] == 6
    assert sum("MLflow cannot be reached" in line for line in logged) == 1
    train("run", EVERY_STEP, "trainer.callbacks=[mlflow]")
    assert len(store.get_metric_history(only_run(store).info.run_id, "train/loss")) == 6


@pytest.mark.parametrize("name", ["mlflow", "wandb"])
def test_a_missing_extra_is_named_before_training(train, tmp_path, monkeypatch, name):
    monkeypatch.setitem(sys.modules, name, None)
    with pytest.raises(coldframe.UserError, match=f"needs the `{name}` extra"):
        train("run", f"trainer.callbacks=[{name}]")
    assert not (tmp_path / "run/checkpoints").exists()
