"""Tiny stand-ins for the files that the manual takes a user to have."""

import json

import numpy as np

from tests import tiny
from tests.inference.scenes import crossing, write_video
from tests.support import image_bytes, write_records
from tests.tasks.classifier.samples import class_folders
from tests.tasks.masks.samples import triangles
from tests.tasks.pose.samples import COCO13, STD16, pose_record
from tests.tasks.segmenter.samples import mask_folder

RANDOM = np.random.default_rng(0)


def write(folder):
    tiny.labelled_folder(folder / "my_dataset")
    tiny.labelled_folder(folder / "more_labelled_photos", {"all": ["cat", "dog"]})
    triangles(folder / "my_polygons")
    class_folders(folder / "my_classes")
    mask_folder(folder / "my_masks")
    files = {"a.jpg": image_bytes(120, 160), "b.jpg": image_bytes(seed=1)}
    files |= {f"photos/{name}.jpg": image_bytes(seed=ord(name)) for name in "cdefg"}
    for name in ("street", "flock"):
        write_video(folder / f"{name}.mp4", crossing(3), codec="mpeg4", pixels="yuv420p")
    files |= dict.fromkeys(["street/gt/gt.txt", "street.txt"], "1,1,2,3,18,15")
    for part in (_own_format, _coco_results, _deeplabcut, _birds, _camera_traps, _people):
        files |= part()
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        data = content if isinstance(content, bytes | str) else json.dumps(content)
        (folder / name).write_bytes(data.encode() if isinstance(data, str) else data)
    (folder / "my_clips").mkdir()
    for number in range(5):
        joints = RANDOM.normal(size=(8, 16, 3))
        np.savez(folder / f"my_clips/{number}.npz", joints=joints, joint_names=STD16)
    np.save(folder / "library.npy", RANDOM.uniform(0, 100, (6, 13, 2)))
    for table in "abc":
        write_records(folder / f"{table}-0", [pose_record()] * 4)


def _own_format():
    images = {f"my_boxes/{n}.jpg": image_bytes(seed=n) for n in range(5)}
    return images | {f"my_boxes/{n}.boxes": "cat 2 3 20 18" for n in range(5)}


def _coco_results():
    box = {"image_id": 1, "category_id": 1, "bbox": [2, 3, 18, 15]}
    truth = {"images": [{"id": 1}], "categories": [{"id": 1, "name": "cat"}], "annotations": [box]}
    return {"instances_val.json": truth, "detections.json": [box | {"score": 0.9}]}


def _deeplabcut():
    video = "my_deeplabcut_project/labeled-data/one"
    rows = ["scorer,me,me,me,me", "bodyparts,earL,earL,earR,earR", "coords,x,y,x,y"]
    rows += [f"labeled-data/one/{n}.jpg,8,6,20,{n + 6}" for n in range(6)]
    images = {f"{video}/{n}.jpg": image_bytes(seed=n) for n in range(6)}
    return images | {f"{video}/CollectedData_me.csv": "\n".join(rows)}


def _birds():
    rows = ["scorer" + ",me" * 8, "individuals" + ",a" * 4 + ",b" * 4]
    rows += ["bodyparts" + ",head,head,tail,tail" * 2, "coords" + ",x,y" * 4]
    rows += [f"{n}.jpg,3,4,9,12,18,6,26,{n + 9}" for n in range(6)]
    images = {f"my_birds/{n}.jpg": image_bytes(seed=n) for n in range(6)}
    return images | {"my_birds/CollectedData_me.csv": "\n".join(rows)}


def _camera_traps():
    images = [
        {"id": n, "file_name": f"traps/{n}.jpg", "location": n // 2, "seq_id": n // 2}
        | {"frame_num": n % 2, "datetime": f"2020-01-01 12:00:0{n}"}
        for n in range(10)
    ]
    boxes = [{"id": n, "image_id": n, "category_id": 1, "bbox": [2, 3, 18, 15]} for n in range(10)]
    index = {"images": images, "annotations": boxes, "categories": [{"id": 1, "name": "fox"}]}
    return {f"traps/{n}.jpg": image_bytes(seed=n) for n in range(10)} | {"traps.json": index}


def _people():
    points = np.hstack([RANDOM.uniform(0, 100, (13, 2)), np.ones((13, 1))]).ravel().tolist()
    return {"people/predictions.json": [{"keypoints": points, "keypoint_names": COCO13}]}
