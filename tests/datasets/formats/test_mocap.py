"""BVH files and arrays of joints, converted to pose tables."""

from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

from coldframe.datasets import convert
from coldframe.datasets.poses.bvh import read_bvh
from coldframe.errors import DataError
from tests.tasks.pose.samples import H36M17, STD16

ARM = """HIERARCHY
ROOT base
{
  OFFSET 0 0 0
  CHANNELS 5 Xposition Yposition Zposition Zrotation Xrotation
  JOINT upper arm {
    OFFSET 0 9 0
    CHANNELS 2 Yposition Zrotation
    End Site
    {
      OFFSET 1 0 0
    }
  }
}
MOTION
Frames: 2
Frame Time: 0.1
0 0 0 0 0 2 0
5 0 0 90 90 2 90
"""


def stored(folder, split="train"):
    """[poses, 16, 3] y, x, z of the first instance."""
    records = tf.data.TFRecordDataset([str(path) for path in folder.glob(f"{split}-*")])
    features = [
        tf.train.Example.FromString(r).features.feature for r in records.as_numpy_iterator()
    ]
    keys = [f"image/object/part_3d/{name}/center/{axis}" for name in STD16 for axis in "yxz"]
    return np.reshape([[f[key].float_list.value[0] for key in keys] for f in features], (-1, 16, 3))


def standing(frames=3, names=STD16, neck="NECK", up=1):
    points = np.random.default_rng(0).normal(size=(frames, len(names), 3)).round(2)
    points[:, names.index(neck), up] += 20
    return points


def test_channels_apply_outermost_first_and_any_joint_may_have_positions():
    names, points = read_bvh(ARM, Path("a.bvh"))
    assert names == ["base", "upper arm", "upper arm_End"]
    expected = [[[0, 0, 0], [0, 2, 0], [1, 2, 0]], [[5, 0, 0], [5, 0, 2], [5, 0, 3]]]
    np.testing.assert_allclose(points, expected, atol=1e-9)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("OFFSET 0 9 0", "OFFSET 0 nine 0", "a.bvh:7: 'OFFSET 0 nine 0' does not fit"),
        ("2 Yposition", "2 Yscale", "a.bvh:8:"),
        ("}\nMOTION", "MOTION", "a.bvh:14: 'MOTION' does not fit"),
        ("90 2 90", "90 2", "a.bvh:19: has 6 values, but the hierarchy has 7"),
        ("90 2 90", "90 2 x", "a.bvh:19: could not convert"),
        ("Frames: 2", "Frames: 3", "declares 3 frames but holds 2"),
        (ARM, "", "ends before its MOTION"),
    ],
)
def test_a_broken_bvh_file_is_refused_at_its_line(old, new, message):
    with pytest.raises(DataError, match=message):
        read_bvh(ARM.replace(old, new), Path("a.bvh"))


@pytest.mark.parametrize(
    ("clip", "knee"), [("val/salsa_12.bvh", "lShin"), ("other_skeleton/02_01.bvh", "LeftLeg")]
)
def test_both_real_skeletons_agree_with_pybvh(shared, tmp_path, clip, knee):
    pybvh = pytest.importorskip("pybvh")
    convert(shared / "cmu_mocap" / clip, tmp_path / "out")
    motion = pybvh.read_bvh_file(shared / "cmu_mocap" / clip, world_up="+y")
    x, y, z = motion.node_positions()[:, [node.name for node in motion.nodes].index(knee)].T
    found = stored(tmp_path / "out")[:, STD16.index("LEFT_KNEE")]
    np.testing.assert_allclose(found, np.column_stack([-y, x, -z]), atol=1e-3)


def test_the_real_folder_keeps_its_splits_and_says_what_is_in_neither(shared, tmp_path):
    summary = convert(shared / "cmu_mocap", tmp_path / "out")
    assert [split["poses"] for split in summary["splits"].values()] == [4417, 664]
    assert "other_skeleton/02_01.bvh" in summary["notes"][0]


def test_a_made_split_never_divides_a_clip(tmp_path):
    for clip in range(5):
        np.savez(tmp_path / f"{clip}.npz", joints=standing(7) + 100 * clip, joint_names=STD16)
    convert(tmp_path, tmp_path / "out")
    train, val = ({*(stored(tmp_path / "out", s)[:, 0, 1] / 100).round()} for s in ("train", "val"))
    assert (len(train), len(val), len(train | val)) == (4, 1, 5)


def test_arrays_are_mapped_by_name_turned_upright_and_rid_of_gaps(tmp_path):
    points = standing(names=H36M17, neck="Thorax", up=2)
    points[1, 5, 0] = np.nan
    np.save(tmp_path / "walk.npy", points)
    (tmp_path / "joints.yaml").write_text("joint_names: LEGACY_3DH36M17\njoints: {HEAD: Neck/Nose}")
    notes = " ".join(convert(tmp_path, tmp_path / "out")["notes"])
    assert "along z" in notes and "not a number: 1 (walk.npy frame 2)" in notes
    poses = stored(tmp_path / "out")
    np.testing.assert_allclose(-poses[:, [0, 15], 0], points[::2][:, [2, 16], 2], rtol=1e-6)
    # Turned, not mirrored: three joints span the same signed volume as before.
    volume = np.linalg.det(poses[0, [0, 1, 15]][:, [1, 0, 2]])
    assert volume == pytest.approx(np.linalg.det(points[0, [2, 3, 16]]), rel=1e-4)


@pytest.mark.parametrize(
    ("names", "settings", "message"),
    [
        (None, "", "has 16 joints and 0 names"),
        (["skull", *STD16[1:]], "", r"(?s)no known name for HEAD.*skull.*joints\.yaml"),
        (["skull", *STD16[1:]], "joints: {HEAD: scull}", "Did you mean skull"),
        (STD16, "joints: {PELVES: a}", r"joints\.yaml:1: .* Did you mean PELVIS"),
        (STD16, "up: w", "up must be one of"),
        (np.array([{}] * 16), "", "holds Python objects"),
    ],
)
def test_joints_that_cannot_be_named_are_refused(tmp_path, names, settings, message):
    np.savez(tmp_path / "a.npz", standing(), **({} if names is None else {"joint_names": names}))
    (tmp_path / "joints.yaml").write_text(settings)
    with pytest.raises(DataError, match=message):
        convert(tmp_path, tmp_path / "out")
