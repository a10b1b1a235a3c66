"""Settings of the detector that attends to a memory bank."""

from collections.abc import Iterator

from coldframe.configs.base import Config, Problem, setting
from coldframe.configs.transforms import mixing_problems
from coldframe.tasks.retinanet.config import RetinaNetModel, RetinaNetTaskConfig


class ContextAttention(Config):
    feature_length: int | None = setting(
        None, "Values in one row of the bank; null takes it from the data.", at_least=1
    )
    max_num_context_features: int = setting(
        100, "Rows of the bank that the model sees. Later rows are cut.", at_least=1
    )
    width: int = setting(256, "Length of queries, keys and values.", at_least=2)
    temperature: float = setting(0.1, "Lower makes attention choose fewer rows.", above=0)


class ContextModel(RetinaNetModel):
    context: ContextAttention = setting(ContextAttention, "Attention over the memory bank.")


class ContextTaskConfig(RetinaNetTaskConfig):
    model: ContextModel = setting(ContextModel, "The network.")

    def problems(self) -> Iterator[Problem]:
        yield from super().problems()
        key, why = "train_data.parser.transforms", "each has its own memory bank"
        yield from mixing_problems(key, self.train_data.parser, why)
        if self.tile:
            yield "tile", "must be null: a memory bank holds the objects of whole frames."

    @property
    def demo_data(self) -> str:
        return "demo:clips"
