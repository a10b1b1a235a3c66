"""Real processes on loopback: signals, kills, two workers and the tf.data service."""

import contextlib
import json
import signal
import socket

import numpy as np
import pytest

import coldframe
from coldframe.engine.runs.checkpoints import Checkpoints
from tests.rectangles import rectangle_data
from tests.support import metrics, start
from tests.tiny import box_data, line_data


@pytest.fixture
def launch():
    """Starts processes, and ends any that a test leaves running."""
    started = []

    def launch(*arguments, env=None):
        started.append(start(*arguments, env=env))
        return started[-1]

    yield launch
    for process in started:
        process.kill()
        process.communicate()


def command(experiment, model_dir, *overrides):
    flags = [f"--params_override={override}" for override in overrides]
    return [
        "train.py",
        "--plugin=tests.tiny",
        f"--experiment={experiment}",
        f"--model_dir={model_dir}",
        *flags,
    ]


def wait_for(process, text):
    seen = []
    for line in process.stdout:
        if text in line:
            return line
        seen.append(line)
    raise AssertionError(f"the process ended without saying {text!r}:\n{''.join(seen)}")


def finish(process, status=0):
    output = process.communicate(timeout=600)[0]
    assert process.returncode == status, output
    return output


def free_ports(count):
    with contextlib.ExitStack() as stack:
        servers = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [server.getsockname()[1] for server in servers]


@pytest.mark.slow
def test_a_run_that_is_stopped_and_killed_ends_with_the_weights_of_an_unbroken_one(
    tmp_path, launch
):
    settings = [
        line_data(tmp_path),
        "task.model={norm: local, dropout: 0.2},trainer.optimizer_config.ema={}",
        "trainer={train_steps: 1200, steps_per_loop: 2, checkpoint_interval: 100}",
    ]
    run = tmp_path / "run"
    train = [*command("line", run, *settings, "runtime.deterministic=true"), "--mode=train"]
    config = coldframe.get_experiment("line", (), settings)
    for number, status in [(signal.SIGTERM, 143), (signal.SIGKILL, -9), (signal.SIGINT, 130)]:
        process = launch(*train)
        announced = int(wait_for(process, "Saved").split("ckpt-")[1].split(".")[0])
        process.send_signal(signal.SIGSTOP)
        with pytest.raises(coldframe.UserError, match="another process is training"):
            coldframe.run(config, run, mode="train")
        process.send_signal(number)
        process.send_signal(signal.SIGCONT)
        output = finish(process, status)
        saved = Checkpoints(str(run)).require().state["step"]
        assert saved >= announced if status < 0 else saved > announced and "Saved" in output
    finish(launch(*train))
    coldframe.run(config, tmp_path / "unbroken", mode="train")
    broken, unbroken = (Checkpoints(str(d)).require().arrays for d in (run, tmp_path / "unbroken"))
    assert all(np.array_equal(broken[name], unbroken[name]) for name in unbroken)
    assert [line["step"] for line in metrics(run)] == list(range(100, 1201, 100))


@pytest.mark.slow
def test_two_workers_survive_a_kill_stop_together_and_score_as_one_process_does(tmp_path, launch):
    run = tmp_path / "run"
    settings = [
        rectangle_data(tmp_path),
        "trainer={train_steps: 70, checkpoint_interval: 20, summary_interval: 20}",
        "trainer.callbacks=[{stop_at: {step: 60}}]",
        "trainer.optimizer_config.learning_rate.cosine.initial_learning_rate=0.02",
    ]

    def workers():
        cluster = {"worker": [f"127.0.0.1:{port}" for port in free_ports(2)]}
        configs = [{"cluster": cluster, "task": {"type": "worker", "index": n}} for n in (0, 1)]
        arguments = command("tiny_retinanet", run, *settings)
        return [launch(*arguments, env={"TF_CONFIG": json.dumps(config)}) for config in configs]

    chief, other = workers()
    wait_for(chief, "Saved")
    other.kill()
    chief.kill()
    chief.wait()
    chief, other = workers()
    said, other_said = finish(chief), finish(other)
    assert "Restored" in said and "2 CPU replicas on 2 workers" in said
    assert "Saved" not in other_said and len(list(run.glob("validation/events*"))) == 1
    assert [line["step"] for line in metrics(run)] == [20, 40, 60, 60]
    assert Checkpoints(str(run)).require().state["positions"] == [120, 120]
    together = metrics(run)[-1]
    alone = coldframe.run(
        coldframe.get_experiment("tiny_retinanet", (), settings), run, mode="eval"
    )
    assert together["examples"] == 21 and together["AP50"] > 0.02
    assert together == pytest.approx(alone, abs=1e-5)


@pytest.mark.slow
def test_training_is_fed_by_a_tf_data_service(tmp_path, launch):
    service = launch("-m", "coldframe.dataloaders.service", "--host=127.0.0.1")
    address = wait_for(service, "--tf_data_service=").split("=")[1].strip()
    overrides = [box_data(tmp_path), f"task.train_data.tf_data_service_address={address}"]
    config = coldframe.get_experiment("tiny_retinanet", (), [*overrides, "trainer.train_steps=12"])
    line = coldframe.run(config, tmp_path / "run", mode="train")
    assert line["step"] == 12 and np.isfinite(line["loss"])
    service.kill()
    service.wait()
    with pytest.raises(coldframe.UserError, match="No tf.data service answers"):  # noqa: RUF043
        coldframe.run(config, tmp_path / "again", mode="train")
