import keras

from coldframe.models.weights import named_weights


class Pair(keras.Layer):
    """Two layers with one name, and a weight of its own without any."""

    def __init__(self):
        super().__init__()
        self.first = keras.layers.Dense(2, use_bias=False, name="twin")
        self.second = keras.layers.Dense(2, use_bias=False, name="twin")
        self.gain = self.add_weight(shape=())

    def build(self, shape):
        self.first.build(shape)
        self.second.build(shape)

    def call(self, x):
        return self.gain * self.second(self.first(x))


def model():
    shared = keras.layers.Dense(2, use_bias=False, name="shared")
    backbone = keras.Sequential([shared, Pair()], name="backbone")
    head = keras.Sequential([shared, keras.layers.Dense(1), keras.layers.Dense(1)], name="head")
    inputs = keras.Input([2])
    return keras.Model(inputs, head(backbone(inputs)))


def test_every_weight_has_one_key_however_many_models_came_before():
    for each in (model(), model()):
        weights = named_weights(each)
        assert list(weights) == [
            "backbone/shared/kernel",
            "backbone/pair/variable",
            "backbone/pair/twin/kernel",
            "backbone/pair/twin:1/kernel",
            "head/dense/kernel",
            "head/dense/bias",
            "head/dense:1/kernel",
            "head/dense:1/bias",
        ]
        assert set(map(id, weights.values())) == set(map(id, each.weights))


def test_freezing_changes_no_key():
    frozen = model()
    before = {key: id(weight) for key, weight in named_weights(frozen).items()}
    frozen.get_layer("backbone").trainable = False
    assert {key: id(weight) for key, weight in named_weights(frozen).items()} == before
