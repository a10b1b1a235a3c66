"""A sweep in which Optuna chooses each trial from the earlier ones, and stops hopeless ones.

The study is built again for each trial, from `search.json` and the trials' own run directories. So
a sweep resumes wherever it was stopped, in a bucket too.
"""

import json
import os
from collections.abc import Callable, Sequence
from typing import Any

from coldframe import files
from coldframe.configs.experiment import ExperimentConfig
from coldframe.configs.sweep import Range, Search, Trial
from coldframe.console import log
from coldframe.engine.runs import locks
from coldframe.engine.runs.checkpoints import Checkpoints
from coldframe.engine.runs.directory import RunDirectory
from coldframe.engine.runs.metrics_file import MetricsFile, curve
from coldframe.engine.runs.sweep import is_finished, run_trial
from coldframe.errors import ConfigError, UserError, missing_extra

FORMAT_VERSION = 1
STATE = "search.json"
BEFORE_PRUNING = 2
"""So many trials must have finished before another is judged against their median."""


def run_search(
    search: Search,
    config_of: Callable[[Trial], ExperimentConfig],
    sweep_dir: str,
    plugins: Sequence[str] = (),
) -> tuple[list[str], list[str]]:
    """The names of all trials, and of those that failed."""
    try:
        import optuna
    except ImportError as error:
        raise missing_extra("optuna", "search: optuna") from error
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    failed = []
    with locks.hold(sweep_dir, "sweeping"):
        history = _History(optuna, search, sweep_dir)
        trials = [search.trial(entry["values"]) for entry in history.entries]
        finished = {t.name for t in trials if is_finished(history.folder(t), config_of(t))}
        for number in range(search.trials):
            if number == len(history.entries):
                history.entries.append({"values": history.suggestion(), "state": "started"})
                history.save()
            entry = history.entries[number]
            trial = search.trial(entry["values"])
            title = f"Trial {number + 1} of {search.trials}"
            if trial.name in history.pruned:
                entry["state"] = "pruned"
            elif trial.name in finished:
                entry["state"] = "finished"
            else:
                log.info(f"{title}: {trial.name}")
                entry["state"] = history.train(trial, entry["values"], config_of(trial), plugins)
                finished |= {trial.name} if entry["state"] == "finished" else set()
                failed += [trial.name] * (entry["state"] == "failed")
            log.info(f"{title}, {trial.name}, {_ENDS[entry['state']]}.")
            history.save()
    names = [search.trial(entry["values"]).name for entry in history.entries]
    return list(dict.fromkeys(names)), failed


_ENDS = {
    "finished": "is finished",
    "pruned": "was stopped early, as it was behind the median of the finished ones",
    "failed": "failed",
}


class _History:
    def __init__(self, optuna: Any, search: Search, sweep_dir: str) -> None:
        self._optuna, self._search, self._dir = optuna, search, sweep_dir
        self._path = os.path.join(sweep_dir, STATE)
        self.entries: list[dict[str, Any]] = self._read() if files.exists(self._path) else []
        self._space = {key: self._distribution(values) for key, values in search.space.items()}

    @property
    def pruned(self) -> set[str]:
        stopped = [entry for entry in self.entries if entry["state"] == "pruned"]
        return {self._search.trial(e["values"]).name for e in stopped if self._search.prune}

    def folder(self, trial: Trial) -> str:
        return os.path.join(self._dir, trial.name)

    def save(self) -> None:
        state = {"format_version": FORMAT_VERSION, "space": self._search.described()}
        files.write_atomically(self._path, json.dumps(state | {"trials": self.entries}, indent=2))

    def suggestion(self) -> dict[str, Any]:
        """One that has not been tried, if a few attempts find any."""
        study = self._study()
        tried = {self._search.trial(entry["values"]).name for entry in self.entries}
        for attempt in range(100):
            if attempt == 10:  # The sampler keeps to the best few.
                study.sampler = self._optuna.samplers.RandomSampler(self._search.seed + len(tried))
            values = dict(study.ask(self._space).params)
            if self._search.trial(values).name not in tried:
                break
        return values

    def train(
        self, trial: Trial, values: dict[str, Any], config: ExperimentConfig, plugins: Sequence[str]
    ) -> str:
        study = self._study()
        study.enqueue_trial(values)
        asked, seen = study.ask(self._space), 0
        reported: set[int] = set()

        def is_hopeless() -> bool:
            nonlocal seen
            if (lines := len(MetricsFile(self.folder(trial)).read("validation"))) == seen:
                return False
            seen, scores = lines, self._scores(trial)
            for step in sorted(scores.keys() - reported):
                asked.report(scores[step], step)
                reported.add(step)
            if not (self._search.prune and scores and asked.should_prune()):
                return False
            # Only the run knows its length, which may follow from epochs or a budget.
            settings = RunDirectory(self.folder(trial)).settings()
            return bool(max(scores) != settings["trainer"]["train_steps"])

        return run_trial(self.folder(trial), config, plugins, is_hopeless)

    def _study(self) -> Any:
        optuna, search = self._optuna, self._search
        random_trials = min(max(search.trials // 3, 3), 10)
        study = optuna.create_study(
            direction="maximize",
            sampler=optuna.samplers.TPESampler(
                n_startup_trials=random_trials,
                seed=search.seed * 10_000 % 2**31 + len(self.entries),
            ),
            pruner=optuna.pruners.MedianPruner(n_startup_trials=BEFORE_PRUNING),
        )
        states = {"finished": "COMPLETE", "pruned": "PRUNED"}
        for entry in self.entries:
            if entry["state"] in states and (scores := self._scores(search.trial(entry["values"]))):
                told = optuna.trial.create_trial(
                    state=optuna.trial.TrialState[states[entry["state"]]],
                    params=entry["values"],
                    distributions=self._space,
                    value=max(scores.values()),
                    intermediate_values=scores,
                )
                study.add_trial(told)
        return study

    def _scores(self, trial: Trial) -> dict[int, float]:
        """By step, of the metric that picks its best checkpoint, turned so that more is better."""
        history = MetricsFile(self.folder(trial)).read("validation")
        if not history or not (best := Checkpoints(self.folder(trial)).best()):
            return {}
        sign = -1 if best.state.get("direction") == "lower" else 1
        steps, values = curve(history, "validation", best.state["metric"])
        return {int(step): sign * value for step, value in zip(steps, values, strict=True)}

    def _distribution(self, values: Range | list[Any]) -> Any:
        kinds = self._optuna.distributions
        if not isinstance(values, Range):
            return kinds.CategoricalDistribution(list(range(len(values))))
        if values.integer:
            ends = [
                max(round(end), 1) if values.log else round(end) for end in (values.min, values.max)
            ]
            return kinds.IntDistribution(*ends, log=values.log)
        return kinds.FloatDistribution(values.min, values.max, log=values.log)

    def _read(self) -> list[dict[str, Any]]:
        try:
            state = json.loads(files.read_bytes(self._path))
            is_newer, space = state["format_version"] > FORMAT_VERSION, state["space"]
            entries = list(state["trials"])
        except (ValueError, KeyError, TypeError) as error:
            raise UserError(
                f"{self._path}: is not a search's. Choose another --model_dir."
            ) from error
        if is_newer:
            raise UserError(f"{self._path}: was written by a newer coldframe. Upgrade to open it.")
        if space != self._search.described():
            raise ConfigError(
                f"{self._path}: is of a search over other settings or ranges. Give this sweep a "
                "new --model_dir."
            )
        return entries
