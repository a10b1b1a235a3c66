import json

import numpy as np
import pytest
from pycocotools import mask as oracle
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import coldframe
from coldframe.cli.main import main
from coldframe.evaluation.box_scores import FIGURES
from coldframe.records import masks
from coldframe.tasks.masks.pasting import Masks
from tests.tasks.masks.samples import experiment, triangles


def oracle_figures(truth, results):
    """Without boxes, which would give pycocotools their areas in place of the masks'."""
    coco, bare = COCO(truth), [{k: v for k, v in e.items() if k != "bbox"} for e in results]
    evaluation = COCOeval(coco, coco.loadRes(bare), "segm")
    evaluation.evaluate(), evaluation.accumulate(), evaluation.summarize()
    return {f"mask_{name}": value for name, value in zip(FIGURES, evaluation.stats, strict=True)}


@pytest.fixture(scope="module")
def truth(shared):
    return shared / "coco_tiny/annotations/instances_val2017.json"


@pytest.mark.parametrize("has_boxes", [True, False])
def test_score_equals_pycocotools_on_real_masks_and_crowds(truth, tmp_path, capsys, has_boxes):
    coco, random, results = COCO(truth), np.random.default_rng(0), []
    assert any(entry["iscrowd"] for entry in coco.anns.values())
    for entry in [*coco.anns.values()] * 2:
        pixels = np.roll(coco.annToMask(entry), random.integers(-4, 5, 2), (0, 1))
        pixels[: random.integers(len(pixels)) * entry["iscrowd"]] = 0
        rle = oracle.encode(np.asfortranarray(pixels))
        results.append({k: entry[k] for k in ("image_id", "category_id", "bbox")[: 2 + has_boxes]})
        results[-1] |= {
            "score": random.random(),
            "segmentation": rle | {"counts": rle["counts"].decode()},
        }
    (tmp_path / "found.json").write_text(json.dumps(results))
    capsys.readouterr()
    assert main(["score", f"--truth={truth}", f"--results={tmp_path}/found.json", "--json"]) == 0
    found, expected = json.loads(capsys.readouterr().out), oracle_figures(truth, results)
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=1e-9)
    assert 0.2 < found["mask_AP"] < 0.8


@pytest.mark.parametrize("uses_file", [False, True])
def test_a_run_scores_its_records_as_pycocotools_scores_their_source(shared, truth, uses_file):
    data = {
        "train_data.input_path": str(shared / "coco_tiny"),
        "annotation_file": str(truth) * uses_file,
    }
    task = coldframe.get_task(experiment({"task": data}).task)
    reader = task.build_reader(task.resolve().validation_data)
    evaluator, random, results = task.build_evaluator(), np.random.default_rng(0), []
    load = reader.decoder.traced_load
    for example, loaded in reader.examples().map(lambda e: (e, load(e))).as_numpy_iterator():
        size, count = (example["height"], example["width"]), len(example["groundtruth_classes"])
        prediction = {
            "boxes": example["groundtruth_boxes"] * np.tile(size, 2)
            + random.normal(0, 1.5, (count, 4)),
            "masks": loaded["groundtruth_mask_patches"].astype(np.float32),
            "classes": example["groundtruth_classes"],
            "scores": random.random(count),
            "num_detections": count,
            "image_size": size,
        }
        evaluator.update(example, prediction)
        rows = prediction["classes"].tolist(), prediction["scores"], Masks(prediction)
        for id, score, pixels in zip(*rows, strict=True):
            entry = {"image_id": int(example["source_id"]), "category_id": id, "score": score}
            results.append(entry | {"segmentation": oracle.encode(np.asfortranarray(pixels, "u1"))})
    found, expected = evaluator.result().metrics, oracle_figures(truth, results)
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=1e-9)
    assert found["mask_AP"] > 0.5


def test_an_object_without_a_mask_is_neither_missed_nor_found(tmp_path, capsys):
    triangles(tmp_path)
    document = json.loads((tmp_path / "labels.json").read_text())
    results = [
        entry | {"score": 0.5, "segmentation": masks.of_coco(entry["segmentation"], (40, 60))}
        for entry in document["annotations"]
    ]
    document["annotations"][0]["segmentation"] = []
    for name, content in {"labels": document, "found": results}.items():
        (tmp_path / f"{name}.json").write_text(json.dumps(content))
    main(["score", f"--truth={tmp_path}/labels.json", f"--results={tmp_path}/found.json", "--json"])
    assert json.loads(capsys.readouterr().out)["mask_AP"] == pytest.approx(1)
