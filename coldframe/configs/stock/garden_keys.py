"""Model Garden's keys for the runtime, the trainer, inputs and RetinaNet."""

from coldframe.configs.loading.garden_keys import harmless, not_built_in, unsupported

_DATA = "task.*_data"
_OPTIMIZATION = "trainer.optimizer_config"
_GENERATOR = "task.model.detection_generator"

not_built_in(
    "backbone",
    {
        "spinenet": "SpineNet",
        "spinenet_mobile": "SpineNet (mobile)",
        "mobiledet": "MobileDet",
        "efficientnet": "EfficientNet",
        "revnet": "RevNet",
        "vit": "ViT",
    },
)
not_built_in("neck", {"identity": "The identity decoder", "nasfpn": "NAS-FPN", "aspp": "ASPP"})

harmless(
    "runtime",
    "batchnorm_spatial_persistent dataset_num_private_threads gpu_thread_mode num_packs "
    "per_gpu_thread_count tpu_enable_xla_dynamic_padder",
    "Tunes speed; TensorFlow's default is used.",
)
unsupported(
    "runtime",
    {"default_shard_dim": -1, "num_cores_per_replica": 1, "use_tpu_mp_strategy": False},
    "A model is not split over several cores.",
)
unsupported("runtime", {"task_index": -1, "worker_hosts": None}, "Set TF_CONFIG instead.")

harmless(
    "trainer",
    "allow_tpu_summary eval_tf_function eval_tf_while_loop train_tf_function train_tf_while_loop",
    "Steps always run as graphs; see runtime.run_eagerly.",
)
harmless(
    "trainer",
    "best_checkpoint_export_subdir validation_summary_subdir",
    "A run directory has a fixed layout, and always keeps the best checkpoint.",
)
harmless("trainer", "preemption_on_demand_checkpoint", "SIGTERM always saves.")
harmless("trainer", "recovery_begin_steps", "Matters only with recovery_max_trials.")
unsupported("trainer", {"recovery_max_trials": 0}, "A loss out of bounds stops the run.")
harmless(_OPTIMIZATION, "*.name type", "Only a label.")
unsupported(_OPTIMIZATION, {"optimizer.*.decay": 0.0}, "Use a learning-rate schedule.")
unsupported(_OPTIMIZATION, {"learning_rate.*.offset": 0}, "Shift the schedule's own steps.")
unsupported(_OPTIMIZATION, {"learning_rate.polynomial.cycle": False}, "The rate falls once.")
unsupported(_OPTIMIZATION, {"optimizer.rmsprop.centered": False}, "Only plain RMSProp is built in.")
unsupported(
    f"{_OPTIMIZATION}.ema",
    {"clipnorm": None, "clipvalue": None, "global_clipnorm": None},
    "Set clipping on the optimiser.",
)

harmless(
    _DATA,
    "apply_tf_data_service_before_batching autotune_algorithm block_length cache ram_budget",
    "Tunes the speed of reading.",
)
harmless(_DATA, "deterministic", "The order always follows from the seed.")
harmless(
    _DATA,
    "enable_tf_data_service tf_data_service_job_name",
    "The service is used whenever tf_data_service_address is set.",
)
harmless(_DATA, "tfds_download tfds_skip_decoding_feature", "TFDS data is read as prepared.")
unsupported(_DATA, {"sharding": True}, "Workers always read different records.")
unsupported(_DATA, {"tfds_as_supervised": False}, "Decoders need every feature.")
unsupported(
    _DATA,
    {"enable_shared_tf_data_service_between_parallel_trainers": False, "trainer_id": None},
    "Trainers do not share batches.",
)
unsupported(f"{_DATA}.decoder.*", {"attribute_names": []}, "Attributes are not read.")
harmless(f"{_DATA}.decoder.*", "mask_binarize_threshold", "A mask is cut at half its top value.")
unsupported(
    "task",
    {"train_input_partition_dims": [], "eval_input_partition_dims": []},
    "An image is not split over several cores.",
)
unsupported(_DATA, {"aug_policy": None}, "List augmentations under parser.transforms.")
unsupported(
    f"{_DATA}.parser",
    {"aug_policy": None, "aug_type": None},
    "For AutoAugment's detection policy, set use_autoaugment.",
)
unsupported(f"{_DATA}.parser", {"aug_rand_jpeg": None}, "There is no JPEG-quality augmentation.")
unsupported(
    f"{_DATA}.parser",
    {"keep_aspect_ratio": True, "pad": True, "num_channels": 3},
    "Images are RGB, keep their shape, and are padded.",
)

harmless("task", "name", "Only a label.")
harmless("task", "allow_image_summary per_category_metrics", "These are always written.")
unsupported("task", {"differential_privacy_config": None}, "There is no private training.")
unsupported(
    "task", {"use_coco_metrics": True, "use_wod_metrics": False}, "Boxes are scored as in COCO."
)
harmless("task", "export_config", "`coldframe export` has one contract, stored with each export.")

unsupported(
    "task.model.backbone.resnet",
    {
        "depth_multiplier": 1.0,
        "replace_stem_max_pool": False,
        "resnetd_shortcut": False,
        "se_ratio": (0.0, None),
        "stem_type": "v0",
        "stochastic_depth_drop_rate": (0.0, None),
    },
    "Only the plain ResNet is built in.",
)
unsupported(
    "task.model.backbone.dilated_resnet",
    {
        "last_stage_repeats": 1,
        "replace_stem_max_pool": False,
        "resnetd_shortcut": False,
        "se_ratio": (0.0, None),
        "stochastic_depth_drop_rate": (0.0, None),
    },
    "Only the plain dilated ResNet is built in.",
)
harmless("task.model.backbone.resnet", "scale_stem", "Matters only with depth_multiplier.")
unsupported(
    "task.model.backbone.mobilenet",
    {
        "stochastic_depth_drop_rate": (0.0, None),
        "output_stride": None,
        "output_intermediate_endpoints": False,
    },
    "Only the plain MobileNetV2 is built in.",
)
harmless(
    "task.model.backbone.mobilenet",
    "flat_stochastic_depth_drop_rate",
    "Matters only with stochastic depth.",
)
unsupported("task.model.decoder.fpn", {"fusion_type": "sum"}, "Levels are added.")
harmless("task.model.decoder.fpn", "use_keras_layer", "The arithmetic is the same.")
unsupported(
    "task.model.head",
    {"attribute_heads": [], "share_classification_heads": False},
    "There are no attribute heads.",
)
unsupported("task.model.head", {"share_level_convs": True}, "All levels share the convolutions.")
unsupported(
    _GENERATOR,
    {"apply_nms": True, "decode_boxes": True, "return_decoded": (None, False)},
    "Predictions are always decoded and suppressed.",
)
unsupported(_GENERATOR, {"box_coder_weights": None}, "Box offsets are not scaled.")
unsupported(_GENERATOR, {"soft_nms_sigma": (None, 0.0)}, "There is no soft NMS.")
harmless(
    _GENERATOR,
    "nms_version tflite_post_processing use_cpu_nms",
    "One greedy NMS serves every device and export.",
)
