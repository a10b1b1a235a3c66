"""The classifier's network."""

import keras

from coldframe.configs.models import DINOv2, MobileNet
from coldframe.models import layers
from coldframe.models.backbones.dinov2 import build_pooled_dinov2
from coldframe.models.backbones.mobilenet import build_mobilenet
from coldframe.tasks.classifier.config import ClassifierModel


def build_classifier(config: ClassifierModel, num_classes: int) -> keras.Model:
    """From normalised images to [B, C] logits, through "backbone" and "head"."""
    images, norm = layers.feature_input(3, "images", config.size), config.norm_activation
    match settings := config.backbone.get():
        case DINOv2():
            features = build_pooled_dinov2(settings)(images)
        case MobileNet():
            features = build_mobilenet(settings, norm, top=True)(images)["5"]
        case _:
            levels = config.backbone.build(norm)(images)
            features = levels[max(levels, key=int)]
    x = given = keras.Input(features.shape[1:], dtype=features.dtype, name="features")
    if len(x.shape) == 2:
        x = keras.layers.Reshape((1, 1, -1), name="as_map")(x)
    if config.add_head_batch_norm:
        x = layers.batch_norm(norm, "norm")(x)
    x = keras.layers.GlobalAveragePooling2D(name="pool")(x)
    x = keras.layers.Dropout(config.dropout_rate, name="dropout")(x)
    # DINOv2's features are large, and a head that starts at random would long stay so.
    limit = 0.001 if isinstance(settings, DINOv2) else 0.05
    start = keras.initializers.RandomUniform(-limit, limit)
    logits = keras.layers.Dense(num_classes, kernel_initializer=start, name="logits")(x)
    return keras.Model(images, keras.Model(given, logits, name="head")(features), name="classifier")
