import coldframe
from tests import tiny  # noqa: F401  It registers the tiny backbone.

TRANSFORMER = {"width": 16, "num_heads": 2, "hidden_width": 16}
TRANSFORMER |= {"num_encoder_layers": 1, "num_decoder_layers": 2}
TINY = {
    "task.init_checkpoint": None,
    "task.model": {
        "input_size": [32, 48, 3],
        "level": 3,
        "num_queries": 6,
        "backbone.type": "tiny",
        "transformer": TRANSFORMER,
    },
    "trainer": {"train_steps": 4, "input_pictures": False},
}


def experiment(*overrides):
    return coldframe.get_experiment("detr_small", overrides=[TINY, *overrides])
