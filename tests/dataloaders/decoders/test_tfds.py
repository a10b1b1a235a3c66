"""Through the real TFDS, on datasets built here with COCO's and VOC's features."""

import io
import shlex

import numpy as np
import pytest
import tensorflow as tf

import coldframe
import tests.tiny  # noqa: F401
from tests.support import image_bytes, start

tfds = pytest.importorskip("tensorflow_datasets")

OFFLINE = """
import tensorflow_datasets as tfds
tfds.core.utils.gcs_utils._is_gcs_disabled = True
tfds.download.DownloadManager.download_and_extract = lambda _, urls: dict.fromkeys(urls, {!r})
"""
VOC_XML = """<annotation><size><width>32</width><height>24</height></size><object>
<name>dog</name><pose>Left</pose><truncated>0</truncated><difficult>0</difficult>
<bndbox><xmin>16</xmin><ymin>6</ymin><xmax>32</xmax><ymax>18</ymax></bndbox></object></annotation>"""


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


@pytest.mark.slow
def test_a_dataset_that_is_not_prepared_is_refused_with_a_command_that_prepares_it(tmp_path):
    folder = tmp_path / "my 'own' data"
    with pytest.raises(coldframe.DataError, match="voc/2007 is not prepared") as refusal:
        task(folder, "voc/2007").resolve()
    # TFDS's own VOC builder runs, on one image that stands in for its download.
    files = {"JPEGImages/1.jpg": image_bytes(), "Annotations/1.xml": VOC_XML.encode()}
    files |= {f"ImageSets/Main/{split}.txt": b"1\n" for split in ("train", "val", "test")}
    for name, content in files.items():
        (path := tmp_path / "VOCdevkit/VOC2007" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    *program, code = shlex.split(str(refusal.value).splitlines()[-1])
    assert program == ["python", "-c"]
    process = start("-c", OFFLINE.format(str(tmp_path)) + code)
    output = process.communicate()[0]
    assert process.returncode == 0, output
    prepared = task(folder, "voc/2007")
    [example] = prepared.build_reader(prepared.config.validation_data).examples()
    assert prepared.classes.names[int(example["groundtruth_classes"][0])] == "dog"
