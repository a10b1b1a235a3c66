"""Model Garden's keys for YOLO."""

from coldframe.configs.loading.garden_keys import harmless, not_built_in, unsupported

_PARSER = "task.*_data.parser"
_GENERATOR = "task.model.detection_generator"
_NECK = "task.model.decoder.yolo_decoder"

not_built_in("backbone", {"yolov7": "YOLOv7"})
not_built_in("neck", {"yolov7": "YOLOv7"})

harmless("task", "gradient_clip_norm", "Model Garden never reads it. Clip on the optimiser.")
unsupported(
    _PARSER,
    {"aug_rand_angle": 0.0, "aug_rand_perspective": 0.0},
    "Images are scaled and shifted, never turned.",
)
harmless(f"{_PARSER}.mosaic", "mosaic9_center", "Matters only with mosaic9_frequency.")
unsupported(f"{_PARSER}.mosaic", {"mosaic9_frequency": 0.0}, "A mosaic has four images.")

unsupported(
    "task.model.anchor_boxes", {"generate_anchors": False}, "Set task.model.anchors to auto."
)
harmless(
    "task.model.anchor_boxes",
    "box_generation_mode num_samples scaling_mode",
    "Matters only with generate_anchors.",
)
unsupported(
    "task.model.backbone.darknet",
    {"dilate": False, "use_reorg_input": False, "use_separable_conv": False},
    "Only the plain Darknets are built in.",
)
unsupported(
    _NECK,
    dict.fromkeys(["csp_stack", "embed_spp", "fpn_depth", "fpn_filter_scale", "max_csp_stack"])
    | dict.fromkeys(["max_fpn_depth", "max_level_process_len", "path_process_len", "use_fpn"])
    | {"use_separable_conv": False, "use_spatial_attention": False},
    "Shape the neck with type, num_filters and num_blocks.",
)
harmless(_GENERATOR, "nms_type", "One greedy NMS serves every device and export.")
unsupported(
    _GENERATOR,
    {"path_scales": {str(level): 2**level for level in range(1, 8)} | {"all": None}},
    "A level's stride is 2^level.",
)
harmless("task.model.loss", "truth_thresh", "Model Garden never reads it.")
unsupported(
    "trainer.optimizer_config.optimizer.sgd_torch",
    {"bias_keys": ["bias", "beta"], "weight_keys": ["kernel", "weight"]},
    "Kernels decay, and biases and betas follow smart_bias_lr.",
)
