"""Expected values are worked on paper from the rule in docs/devices.md."""

import pytest

import coldframe
from coldframe.configs.compare import flatten
from coldframe.configs.loading.loader import checked_copy, to_yaml
from coldframe.configs.scaling import scale_to_batch

OPTIMIZER = "trainer.optimizer_config."


def scaled(name, batch, *more):
    config = coldframe.get_experiment(name, (), [*more, "task.train_data.global_batch_size=auto"])
    config.task.train_data.global_batch_size = batch
    scale_to_batch(config)
    return {
        k.removeprefix(OPTIMIZER): v for k, v in flatten(checked_copy(config).as_dict()).items()
    }


def test_sgd_at_a_sixteenth_of_the_batch_takes_a_sixteenth_of_the_rate_for_as_many_epochs():
    values = scaled("retinanet_coco", 16)
    assert values["learning_rate.stepwise.values"] == [0.02, 0.002, 0.0002]
    assert values["learning_rate.stepwise.boundaries"] == [57 * 462 * 16, 67 * 462 * 16]
    assert values["trainer.train_steps"] == 72 * 462 * 16
    assert values["warmup.linear.warmup_steps"] == 8000
    assert values["task.losses.l2_weight_decay"] == 1e-4
    assert values["task.train_data.reference_batch_size"] is None


def test_adam_at_four_times_the_batch_doubles_rate_and_decay():
    values = scaled("retinanet_small", 16, f"{OPTIMIZER}ema.average_decay=0.9")
    assert values["learning_rate.cosine.initial_learning_rate"] == 0.002
    assert values["optimizer.adamw.weight_decay_rate"] == 0.1
    assert (values["trainer.train_steps"], values["trainer.checkpoint_interval"]) == (225, 38)
    assert (
        values["ema.average_decay"] == values["task.model.norm_activation.norm_momentum"] == 0.6561
    )


def test_a_loss_that_grows_with_the_batch_keeps_its_rate():
    before = coldframe.get_experiment("scaled_yolo")
    assert before.task.loss_grows_with_batch
    values = scaled("scaled_yolo", 2 * before.task.train_data.global_batch_size)
    settings = before.trainer.optimizer_config
    assert values["learning_rate.cosine.initial_learning_rate"] == settings.learning_rate.get().peak
    assert (
        values["optimizer.sgd_torch.weight_decay"] == 2 * settings.optimizer.get().weight_decay > 0
    )


@pytest.mark.parametrize(("batch", "expected"), [(2, 60), (16, 30), (80, 15)])
def test_a_larger_batch_keeps_the_warm_up_for_a_third_of_the_run_at_most(batch, expected):
    assert scaled("retinanet_small", batch)["warmup.linear.warmup_steps"] == expected


def test_boundaries_stay_apart():
    steps = {f"{OPTIMIZER}learning_rate.stepwise.boundaries": [1, 2]}
    assert scaled("retinanet_coco", 2560, steps)["learning_rate.stepwise.boundaries"] == [1, 2]


def test_a_number_alone_scales_nothing():
    config = coldframe.get_experiment("retinanet_coco", (), "task.train_data.global_batch_size=8")
    assert scale_to_batch(config) == {} and config.trainer.train_steps == 72 * 462


def test_auto_remembers_the_batch_that_the_users_rate_was_chosen_for(tmp_path):
    layers = [f"task.train_data.global_batch_size={size}" for size in (12, "auto", "auto")]
    (tmp_path / "a.yaml").write_text(
        to_yaml(coldframe.get_experiment("retinanet_coco", (), layers))
    )
    data = coldframe.get_experiment(None, tmp_path / "a.yaml").task.train_data
    assert (data.global_batch_size, data.reference_batch_size) == ("auto", 12)


def test_a_schedule_that_cannot_follow_is_refused():
    class Own(coldframe.Config):
        rate: float = coldframe.setting(0.1, "The rate.")

    coldframe.register_variant("learning rate", "unscaled", Own, lambda *_: None)
    with pytest.raises(coldframe.ConfigError, match='unscaled marks no setting with scales="rate"'):
        scaled("retinanet_small", 16, f"{OPTIMIZER}learning_rate.type=unscaled")
