"""Settings of the sequence decoder, and of the detector that attends to a memory bank."""

from coldframe.configs.base import Config, setting
from coldframe.configs.retinanet import RetinaNetModel, RetinaNetTaskConfig


class SequenceDecoderConfig(Config):
    label_map: str = setting("", "File of ids and names; default task.label_map.", is_path=True)
    use_display_name: bool = setting(False, "Match labels against display_name, and not name.")
    fully_annotated: bool = setting(False, "Take every frame as annotated.")
    load_context_features: bool = setting(False, "Read the clip's memory bank.")
    load_context_image_ids: bool = setting(False, "Read the image ids of the bank's rows.")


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
