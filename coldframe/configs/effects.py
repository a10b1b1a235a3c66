"""What a change of each setting does to a run: it alters the weights, only the scores, or neither.

A setting that is not listed, here or in its task's `scoring_keys`, counts as altering the weights.
"""

from typing import Literal

from coldframe.configs.experiment import TaskConfig

Effect = Literal["weights", "scores", "nothing"]

_WHERE_AND_HOW_FAST = "input_path tfds_data_dir file_type num_examples drop_remainder "
_WHERE_AND_HOW_FAST += (
    "reference_batch_size prefetch_buffer_size tf_data_service_address parser.targets"
)
_GROUPS = {
    "": "experiment",
    "runtime.": "distribution_strategy num_gpus num_cpu_devices tpu enable_xla run_eagerly "
    "all_reduce_alg deterministic",
    "trainer.": "steps_per_loop summary_interval checkpoint_interval max_to_keep best_checkpoint_ "
    "validation_interval early_stopping_patience continuous_eval_timeout loss_upper_bound "
    "num_evaluations input_pictures profile_steps callbacks",
    "task.": "test_data score_threshold",
    "task.train_data.": _WHERE_AND_HOW_FAST,
    "task.validation_data.": f"{_WHERE_AND_HOW_FAST} global_batch_size dtype seed cycle_length "
    "shuffle_buffer_size weights mixing",
}
_HARMLESS = tuple(group + name for group, names in _GROUPS.items() for name in names.split())


def effect_of(key: str, task: TaskConfig) -> Effect:
    """Paths of records and label maps do nothing: what they hold is compared instead."""
    if key.startswith(_HARMLESS) or key.endswith(".label_map"):
        return "nothing"
    scoring = ("trainer.validation_steps", *(f"task.{name}" for name in task.scoring_keys))
    return "scores" if key.startswith(scoring) else "weights"
