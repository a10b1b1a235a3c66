"""The stock optimisers and schedules."""

from coldframe.configs import optimization as opt
from coldframe.registry import register_variant

_RULES = "coldframe.engine.optim.update_rules"
_SCHEDULES = "coldframe.engine.optim.schedules"

register_variant("optimizer", "sgd", opt.SGD, f"{_RULES}:SGDRule")
register_variant("optimizer", "sgd_torch", opt.SGDTorch, f"{_RULES}:SGDTorchRule")
register_variant("optimizer", "adamw", opt.AdamW, f"{_RULES}:AdamWRule")
register_variant("optimizer", "muon", opt.Muon, f"{_RULES}:MuonRule")
register_variant("optimizer", "rmsprop", opt.RMSProp, f"{_RULES}:RMSPropRule")
register_variant("learning rate", "polynomial", opt.Polynomial, f"{_SCHEDULES}:polynomial")
register_variant("learning rate", "exponential", opt.Exponential, f"{_SCHEDULES}:exponential")
register_variant("learning rate", "stepwise", opt.Stepwise, f"{_SCHEDULES}:stepwise")
register_variant("learning rate", "cosine", opt.Cosine, f"{_SCHEDULES}:cosine")
register_variant("learning rate", "constant", opt.Constant, f"{_SCHEDULES}:constant")
register_variant("warm-up", "linear", opt.LinearWarmup, f"{_SCHEDULES}:linear_warmup")
