"""Sentences on what to try next that suit any task. Each states the figure that it rests on."""

from collections.abc import Iterator, Mapping, Sequence

Curve = tuple[Sequence[float], Sequence[float]]
WIDE = 0.04


def weakest_class(
    scores: Mapping[str, float | None],
    sizes: Mapping[str, int],
    figure: str,
    noun: str,
    kind: str = "class",
    if_rare: str = "draw it more often with task.train_data.repeat_factor_threshold",
) -> list[str]:
    """`sizes` counts each class's `noun` in the data that was scored. `if_rare` is a remedy."""
    defined = {name: value for name, value in scores.items() if value is not None}
    if len(defined) < 2:
        return []
    name, mean = min(defined, key=defined.__getitem__), sum(defined.values()) / len(defined)
    if defined[name] > mean - 0.1:
        return []
    is_rare = sizes[name] < sum(sizes.values()) / len(sizes) / 2
    fix = f", or {if_rare}" if is_rare and if_rare else ""
    return [
        f'The weakest {kind} is "{name}": {figure} {defined[name]:.3f} on {sizes[name]:,} {noun}, '
        f"against a mean of {mean:.3f}. Label more of it{fix}."
    ]


def from_history(
    metric: str, is_higher_better: bool, curve: Curve, metrics: Mapping[str, float | None]
) -> Iterator[str]:
    """`curve` holds the steps and values of `metric`, up to the evaluation that gave `metrics`."""
    low, high, now = (metrics.get(metric + end) for end in ("_low", "_high", ""))
    if low is None or high is None or now is None:
        return
    margin, sign = (high - low) / 2, 1 if is_higher_better else -1
    steps, values = curve
    best = max(range(len(steps)), key=lambda at: sign * values[at], default=None)
    earlier = [at for at, step in enumerate(steps) if step <= 0.75 * steps[-1]]
    if best is not None and sign * (values[best] - now) > margin:
        yield (
            f"{metric} was {values[best]:.3f} at step {steps[best]:,} and is {now:.3f} now, so "
            "the model has begun to learn its training data by heart. Add data or augmentation."
        )
    elif earlier and sign * (now - values[earlier[-1]]) > margin / 2:
        yield (
            f"{metric} went from {values[earlier[-1]]:.3f} to {now:.3f} since step "
            f"{steps[earlier[-1]]:,}, so it was still improving. Train for longer."
        )
    if high - low > WIDE * max(abs(now), 1):
        yield (
            f"On other images of this kind, {metric} could be anything from {low:.3f} to "
            f"{high:.3f}. Four times the validation data would halve that range. To judge a "
            "change on these images, use `coldframe compare`."
        )
