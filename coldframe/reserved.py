"""The built-in names that no plugin can have taken, since the first release had them.

Any built-in name that came later gives way to a plugin's. So this list never changes.
"""

_NAMES = {
    "experiment": "context_retinanet context_small keypoints_hourglass_coco keypoints_resnet_coco "
    "keypoints_small pose_embedding pose_embedding_small retinanet_coco retinanet_mobile_coco "
    "retinanet_resnetfpn_coco retinanet_small scaled_yolo yolo_darknet yolo_small yolo_tiny_coco",
    "file type": "tfrecord tfrecord_compressed",
    "TFDS dataset": "coco coco/2014 coco/2017 voc voc/2007 voc/2012",
    "dataset format": "bvh camera_traps coco coco_keypoints csv cvat deeplabcut joints mot "
    "voc yolo",
    "demo dataset": "clips figures poses shapes",
    "keypoint profile": "2DSTD13 3DSTD16 LEGACY_2DCOCO13 LEGACY_3DH36M17",
    "decoder": "label_map_decoder pose_decoder sequence_decoder simple_decoder",
    "keypoint decoder": "parts_decoder",
    "keypoint network": "deconv hourglass",
    "backbone": "darknet mobilenet resnet",
    "neck": "fpn yolo_decoder",
    "optimizer": "adamw sgd sgd_torch",
    "learning rate": "constant cosine stepwise",
    "warm-up": "linear",
}


def is_reserved(kind: str, name: str) -> bool:
    """A task is named for its config's class, which a plugin cannot have had by chance."""
    return kind == "task" or name in _NAMES.get(kind, "").split()
