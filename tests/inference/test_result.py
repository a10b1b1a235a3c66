"""What `predict` gives in Python."""

import copy
import pickle

import numpy as np
import pytest
from PIL import Image

from tests.inference.scenes import BLUE, NAMES, RED, crossing, scene, write_video

IMAGE = scene((RED, 4, 10, 24, 50), (BLUE, 34, 60, 54, 96, 0.4))


def test_a_result_is_the_released_dict_with_named_forms(exact_models):
    [found] = exact_models("colours").predict(IMAGE)
    assert found["boxes"].tolist() == [[4, 10, 24, 50], [34, 60, 54, 96]] and "xyxy" not in found
    assert found.xyxy.tolist() == found["xyxy"].tolist() == [[10, 4, 50, 24], [60, 34, 96, 54]]
    assert found.xywh.tolist() == [[10, 4, 40, 20], [60, 34, 36, 20]]
    assert not hasattr(found, "xy") and found.get("xy") is None
    for again in (pickle.loads(pickle.dumps(found)), copy.deepcopy(found)):
        assert type(again) is dict and again.keys() == found.keys()


def test_a_threshold_cuts_the_values_the_table_and_the_picture(exact_models, tmp_path):
    Image.fromarray(IMAGE).save(tmp_path / "a.png")
    [found] = exact_models("colours").predict(tmp_path / "a.png")
    assert found.above()["class_names"] == [NAMES[RED]] and len(found.above(0.3)["boxes"]) == 2
    [row] = table = found.above(0.9).table()
    assert (row["category_name"], row["xmin"], row["ymax"]) == (NAMES[RED], 10, 24)
    assert "<b>" not in table._repr_html_() and "xmin" in str(table)
    plain, lower = (np.asarray(one.picture())[40:, 55:] for one in (found, found.above(0.3)))
    assert (plain == IMAGE[40:, 55:]).all() and (lower != plain).any()
    assert found._repr_png_().startswith(b"\x89PNG")


def test_keypoints_have_x_first_as_xy(exact_models):
    [found] = exact_models("corners").predict({"image": IMAGE, "box": [4, 10, 24, 50]})
    assert found.xy.tolist() == [[10, 4], [50, 24]]
    assert [(row["x"], row["y"]) for row in found.table()] == [(10, 4), (50, 24)]
    with pytest.raises(KeyError):
        found["xyxy"]


def test_tracks_keep_their_ids_through_a_threshold(exact_models, tmp_path):
    frames = [frame * np.float32([1, 1, 0.7]) for frame in crossing(4)]
    video = write_video(tmp_path / "a.mkv", np.uint8(frames))
    found = list(exact_models("colours").stream(video, track=True))[-1]
    assert found.above(0.9)["track_ids"].tolist() == found["track_ids"][:1].tolist()
    assert [row["track_id"] for row in found.table()] == found["track_ids"].tolist() == [1, 2]
    assert found.above(0.9).picture().size == (100, 60) and found.above(0.9)["frame"] == 3
