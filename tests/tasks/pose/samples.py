"""Pose records, with names and keys spelt out rather than taken from coldframe."""

import numpy as np

from tests.support import example

_ARMS = "LEFT_SHOULDER RIGHT_SHOULDER LEFT_ELBOW RIGHT_ELBOW LEFT_WRIST RIGHT_WRIST"
_LEGS = "LEFT_HIP RIGHT_HIP LEFT_KNEE RIGHT_KNEE LEFT_ANKLE RIGHT_ANKLE"
COCO13 = f"NOSE_TIP {_ARMS} {_LEGS}".split()
STD16 = f"HEAD NECK {_ARMS} SPINE PELVIS {_LEGS}".split()
_H36M_TOP = "Hip Head Neck/Nose Thorax LShoulder RShoulder LElbow RElbow LWrist RWrist"
H36M17 = f"{_H36M_TOP} Spine LHip RHip LKnee RKnee LFoot RFoot".split()


def pose_record(table=0, names_3d=H36M17, changes=None):
    """Two instances. A coordinate is joint + instance / 2, plus 20 for x and 40 for z."""
    features = {"image/height": [100 + table, 300], "image/width": [200, 400]}
    for part, names, axes in (("part", COCO13, "yx"), ("part_3d", names_3d, "yxz")):
        for joint, name in enumerate(names):
            for step, axis in enumerate(axes):
                key = f"image/object/{part}/{name}/center/{axis}"
                features[key] = np.array([0, 0.5]) + joint + 20 * step
    for joint, name in enumerate(COCO13):
        features[f"image/object/part/{name}/score"] = [joint / 16] * 2
    return example(features | (changes or {}))
