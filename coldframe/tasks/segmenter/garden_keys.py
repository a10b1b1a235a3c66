"""Model Garden's keys for semantic segmentation."""

from coldframe.configs.loading.garden_keys import harmless, unsupported

_DATA = "task.*_data"

harmless(
    _DATA,
    "groundtruth_padded_size resize_eval_groundtruth",
    "Scores are always taken at the original size.",
)
unsupported(_DATA, {"centered_crop": False}, "An image lies at the top left of the input.")
unsupported(
    _DATA,
    {
        "additional_dense_features": [],
        "image_feature": {
            "feature_name": "image/encoded",
            "num_channels": 3,
            "mean": [123.675, 116.28, 103.53],
            "stddev": [58.395, 57.120000000000005, 57.375],
        },
    },
    "The input is one RGB image, normalised as its backbone needs.",
)
unsupported("task.model", {"mask_scoring_head": None}, "There is no mask scoring.")
harmless("task.losses", "mask_scoring_weight", "Matters only with mask_scoring_head.")
unsupported("task.losses", {"gt_is_matting_map": False}, "A pixel has one class.")
unsupported("task.losses", {"use_binary_cross_entropy": False}, "A pixel has one class.")
unsupported(
    "task.model.head",
    {"use_depthwise_convolution": False, "logit_activation": None},
    "The head has plain convolutions, and gives logits.",
)
harmless("task.model.head", "decoder_max_level decoder_min_level", "For panoptic_fpn_fusion.")
unsupported(
    "task.model.decoder.aspp",
    {"use_depthwise_convolution": False, "pool_kernel_size": None, "spp_layer_version": "v1"},
    "Only the plain ASPP is built in.",
)
harmless("task.model.decoder.aspp", "output_tensor", "The arithmetic is the same.")
harmless("task", "evaluation", "IoU is always given by class, for the validation data.")
