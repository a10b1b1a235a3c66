"""What a run would do, and what a few steps suggest that it would cost."""

import tempfile
from pathlib import Path

from coldframe import machine
from coldframe.configs.experiment import ExperimentConfig
from coldframe.configs.loading.loader import to_yaml
from coldframe.engine.failures import out_of_memory, smaller_batch
from coldframe.engine.learner import Learner
from coldframe.engine.pace import measure_pace
from coldframe.engine.plan import make_plan
from coldframe.engine.runs.checkpoints import Checkpoints
from coldframe.engine.weights.initial import initialise
from coldframe.errors import plural
from coldframe.progress import duration


def dry_run(
    config: ExperimentConfig, model_dir: str, mode: str, minutes: float | None = None
) -> str:
    """The resolved settings as YAML, then the estimates as comments. Nothing is written."""
    plan = make_plan(config, model_dir, mode, minutes=minutes)
    config, cluster = plan.config, plan.cluster
    taken = max(Checkpoints(model_dir).steps(), default=0)
    left = max((config.trainer.train_steps or 0) - taken, 0)
    with out_of_memory(smaller_batch(plan)), tempfile.TemporaryDirectory() as folder:
        learner = Learner(config, plan.task, cluster)
        if not taken:
            initialise(learner.model, plan.task)
        learner.use_cache(Path(folder), rows=config.task.train_data.batch_size)
        pace = measure_pace(learner)
    trained = sum(weight.shape.num_elements() for weight in learner.optimizer.weights.values())
    where = "for the whole process" if cluster.device_type == "CPU" else "on a device"
    peak = machine.gigabytes(pace.peak_memory) if pace.peak_memory else "unknown"
    waiting = "" if pace.input_wait is None else f", {pace.input_wait:.0%} waiting for input"
    rows = {
        "Devices": f"{cluster}, in {learner.dtype}",
        "Plan": f"{plural(left, 'step')} of {plural(config.examples_per_step, 'example')}"
        + f", in {model_dir}"
        + f", after the {taken:,} that it holds" * bool(taken),
        "Parameters": f"{learner.model.count_params():,}, of which {trained:,} are trained",
        "Memory": f"{peak} at the peak, {where}",
        "Speed": f"{pace.examples_per_second:.1f} images/s over {pace.steps} steps{waiting}",
        "Time": f"about {duration(pace.start_seconds + left * pace.step_seconds)}, "
        f"without {'features, ' * bool(learner.cache)}evaluations and checkpoints",
    }
    if budget := plan.budget:
        verb = "cut" if budget.is_ceiling else "fitted"
        rows["Budget"] = f"the steps will be {verb} to end within {budget.minutes:g} minutes"
    return to_yaml(config) + "".join(f"\n# {name + ':':<12}{text}" for name, text in rows.items())
