"""Through the real TFDS, on datasets built here with COCO's and VOC's features."""

import io

import numpy as np
import pytest
import tensorflow as tf

import coldframe
import tests.tiny  # noqa: F401
from tests.support import image_bytes

tfds = pytest.importorskip("tensorflow_datasets")


@pytest.fixture(autouse=True)
def no_buckets(monkeypatch):
    monkeypatch.setattr(tfds.core.utils.gcs_utils, "_is_gcs_disabled", True)


def build(folder, name, config):
    kinds, is_coco = tfds.features, name == "coco"
    objects = {"bbox": kinds.BBoxFeature(), "label": kinds.ClassLabel(names=["person", "kite"])}
    objects |= {"area": np.int64, "is_crowd": np.bool_} if is_coco else {"is_difficult": np.bool_}
    features = {"image": kinds.Image(), "image/filename": kinds.Text()}
    features |= {"objects": kinds.Sequence(objects)} | ({"image/id": np.int64} if is_coco else {})

    def examples():
        for id in range(6):
            one = {"bbox": kinds.BBox(0.25, 0.5, 0.75, 1.0), "label": id % 2}
            one |= {"area": 99, "is_crowd": False} if is_coco else {"is_difficult": id < 2}
            record = {"image": io.BytesIO(image_bytes()), "image/filename": f"{id}.jpg"}
            yield id, record | {"objects": [one]} | ({"image/id": 100 + id} if is_coco else {})

    tfds.dataset_builders.store_as_tfds_dataset(
        name, "1.0.0", kinds.FeaturesDict(features), {"train": examples()}, config, folder
    )


def task(folder, name, split="train"):
    data = {"tfds_name": name, "tfds_split": split, "tfds_data_dir": str(folder)}
    overrides = {"task.train_data": data, "task.validation_data": data}
    return coldframe.get_task(coldframe.get_experiment("tiny_retinanet", (), overrides).task)


@pytest.mark.parametrize(("name", "config", "area"), [("coco", "2017", 99), ("voc", "2007", 192)])
def test_tfds_records_become_batches_with_their_own_class_names(tmp_path, name, config, area):
    build(tmp_path, name, config)
    whole = task(tmp_path, "coco/2017" if name == "coco" else "voc")
    assert whole.classes.names == {0: "person", 1: "kite"}
    batches = [
        labels["groundtruths"] for _, labels in whole.build_inputs(whole.config.validation_data)
    ]
    truth = tf.nest.map_structure(lambda *parts: np.concatenate(parts), *batches)
    assert sorted(truth["classes"][:, 0]) == [0, 0, 0, 1, 1, 1]
    assert (truth["boxes"][:, 0] == [6, 16, 18, 32]).all() and (truth["areas"][:, 0] == area).all()
    assert len(set(truth["source_id"])) == 6

    examples = whole.build_reader(whole.config.validation_data).examples().as_numpy_iterator()
    marked = [e["file_name"] for e in examples if np.any(e.get("groundtruth_is_difficult"))]
    assert sorted(marked) == ([b"0.jpg", b"1.jpg"] if name == "voc" else [])

    part = task(tmp_path, f"{name}/{config}", "train[1:3]")
    assert part.build_reader(part.config.train_data).count() == 2
    with pytest.raises(coldframe.DataError, match="which has: train"):
        task(tmp_path, f"{name}/{config}", "test").resolve()


def test_a_dataset_that_is_not_prepared_is_refused_rather_than_downloaded(tmp_path):
    with pytest.raises(coldframe.DataError, match="tfds build coco/2014"):
        task(tmp_path, "coco/2014").resolve()
