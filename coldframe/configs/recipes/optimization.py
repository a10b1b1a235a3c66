"""The stock optimisers and schedules."""

from coldframe.configs.optimization import SGD, AdamW, Constant, Cosine, LinearWarmup, Stepwise
from coldframe.registry import register_variant

_RULES = "coldframe.engine.update_rules"
_SCHEDULES = "coldframe.engine.schedules"

register_variant("optimizer", "sgd", SGD, f"{_RULES}:SGDRule")
register_variant("optimizer", "adamw", AdamW, f"{_RULES}:AdamWRule")
register_variant("learning rate", "stepwise", Stepwise, f"{_SCHEDULES}:stepwise")
register_variant("learning rate", "cosine", Cosine, f"{_SCHEDULES}:cosine")
register_variant("learning rate", "constant", Constant, f"{_SCHEDULES}:constant")
register_variant("warm-up", "linear", LinearWarmup, f"{_SCHEDULES}:linear_warmup")
