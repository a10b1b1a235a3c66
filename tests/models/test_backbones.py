import numpy as np
import pytest

from coldframe.configs.models import Backbone, MobileNet, NormActivation, ResNet


def learnt_values(model):
    return sum(np.prod(weight.shape) for weight in model.trainable_weights)


# The published sizes of torchvision's models, less the layers that only classify.
@pytest.mark.parametrize(
    ("backbone", "size", "channels"),
    [
        (Backbone(resnet=ResNet(model_id=18, convention="timm")), 11_689_512 - 513_000, 512),
        (Backbone(resnet=ResNet(model_id=50)), 25_557_032 - 2_049_000, 2048),
        (Backbone(type="mobilenet"), 3_504_872 - 1_281_000 - 322 * 1280, 320),
    ],
    ids=["resnet18", "resnet50", "mobilenet"],
)
@pytest.mark.slow
def test_backbones_have_their_published_size_and_take_any_image(backbone, size, channels):
    model = backbone.build(NormActivation())
    assert (model.name, learnt_values(model)) == ("backbone", size)
    features = model(np.zeros((1, 33, 70, 3), "float32"))
    sizes = {level: tuple(x.shape[1:3]) for level, x in features.items()}
    assert sizes == {"2": (9, 18), "3": (5, 9), "4": (3, 5), "5": (2, 3)}
    assert features["5"].shape[-1] == channels


def test_a_narrow_mobilenet_rounds_its_channels_to_multiples_of_eight():
    model = Backbone(mobilenet=MobileNet(filter_size_scale=0.35)).build(NormActivation())
    # 24, 32, 96 and 320 become 8.4, 11.2, 33.6 and 112. Rounding 11.2 down would lose too much.
    assert [x.shape[-1] for x in model.output.values()] == [8, 16, 32, 112]


def test_fixed_batch_norm_leaves_only_kernels_to_train():
    model = Backbone(resnet=ResNet(model_id=18, bn_trainable=False)).build(NormActivation())
    assert {weight.name for weight in model.trainable_weights} == {"kernel"}
