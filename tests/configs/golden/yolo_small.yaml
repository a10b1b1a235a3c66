experiment: yolo_small
runtime:
  distribution_strategy: auto
  num_gpus: 0
  all_reduce_alg: null
  num_cpu_devices: 1
  tpu: null
  mixed_precision_dtype: float32
  loss_scale: null
  enable_xla: false
  run_eagerly: false
  seed: 0
  deterministic: false
task:
  model:
    num_classes: null
    input_size: [320, 320, 3]
    backbone:
      type: resnet
      resnet:
        model_id: 18
        bn_trainable: true
        convention: null
    norm_activation:
      activation: leaky
      norm_epsilon: 0.001
      norm_momentum: 0.95
      use_sync_bn: false
    min_level: null
    max_level: null
    decoder:
      type: yolo_decoder
      yolo_decoder:
        version: v4
        type: regular
        activation: same
        num_filters: 96
        num_blocks: 1
    head:
      smart_bias: true
    anchors: null
    anchor_boxes:
      boxes: null
      anchors_per_scale: 3
      level_limits: null
    darknet_based_model: false
    detection_generator:
      box_type: scaled
      scale_xy: 2.0
      iou_thresh: 0.001
      nms_thresh: 0.5
      max_boxes: 100
      pre_nms_points: 2000
      use_class_agnostic_nms: false
    loss:
      use_scaled_loss: true
      box_loss_type: ciou
      iou_normalizer: 0.05
      cls_normalizer: 1.0
      object_normalizer: 1.0
      objectness_smooth: 1.0
      ignore_thresh: 0.0
      max_delta: .inf
      label_smoothing: 0.0
      update_on_repeat: true
  train_data:
    input_path: ''
    weights: null
    mixing: exact
    repeat_factor_threshold: null
    tfds_name: ''
    tfds_split: ''
    tfds_data_dir: ''
    file_type: tfrecord
    decoder:
      type: simple_decoder
      simple_decoder:
        regenerate_source_id: false
        coco91_to_80: false
    parser:
      targets: device
      transforms: []
      aug_scale_min: 0.85
      aug_scale_max: 1.15
      jitter: 0.0
      label_format: sparse
      max_num_instances: 300
      letter_box: false
      random_flip: true
      random_pad: false
      aug_rand_translate: 0.05
      aug_rand_hue: 0.015
      aug_rand_saturation: 0.3
      aug_rand_brightness: 0.2
      area_thresh: 0.3
      skip_crowd_during_training: true
      anchor_thresh: 3.0
      use_tie_breaker: true
      best_match_only: false
      mosaic:
        aug_scale_min: 0.7
        aug_scale_max: 1.2
        jitter: 0.0
        mosaic_frequency: 0.5
        mixup_frequency: 0.0
        mosaic_crop_mode: scale
        mosaic_center: 0.2
        stop_at: 0.7
    is_training: true
    global_batch_size: 4
    reference_batch_size: null
    drop_remainder: true
    dtype: float32
    shuffle_buffer_size: 1000
    cycle_length: null
    prefetch_buffer_size: null
    seed: null
    num_examples: null
    skip_faulty_records: false
    tf_data_service_address: null
  validation_data:
    input_path: ''
    weights: null
    mixing: exact
    repeat_factor_threshold: null
    tfds_name: ''
    tfds_split: ''
    tfds_data_dir: ''
    file_type: tfrecord
    decoder:
      type: simple_decoder
      simple_decoder:
        regenerate_source_id: false
        coco91_to_80: false
    parser:
      targets: device
      transforms: []
      aug_scale_min: 1.0
      aug_scale_max: 1.0
      jitter: 0.0
      label_format: sparse
      max_num_instances: 300
      letter_box: false
      random_flip: true
      random_pad: false
      aug_rand_translate: 0.0
      aug_rand_hue: 0.0
      aug_rand_saturation: 0.0
      aug_rand_brightness: 0.0
      area_thresh: 0.1
      skip_crowd_during_training: false
      anchor_thresh: 3.0
      use_tie_breaker: true
      best_match_only: false
      mosaic:
        aug_scale_min: 1.0
        aug_scale_max: 1.0
        jitter: 0.0
        mosaic_frequency: 0.0
        mixup_frequency: 0.0
        mosaic_crop_mode: null
        mosaic_center: 0.2
        stop_at: 0.95
    is_training: false
    global_batch_size: 4
    reference_batch_size: null
    drop_remainder: true
    dtype: float32
    shuffle_buffer_size: 10000
    cycle_length: null
    prefetch_buffer_size: null
    seed: null
    num_examples: null
    skip_faulty_records: false
    tf_data_service_address: null
  test_data:
    input_path: ''
    num_examples: null
  label_map: null
  classes: null
  annotation_file: null
  init_checkpoint: imagenet
  init_checkpoint_modules: all
  freeze_backbone: false
  cached_views: null
  freeze_to_level: 2
  tile: null
  max_num_eval_detections: 100
  ignore_difficult: true
  score_threshold: null
  weight_decay: 0.0
  smart_bias_lr: 0.0
trainer:
  train_steps: 900
  train_epochs: null
  optimizer_config:
    optimizer:
      type: adamw
      adamw:
        clipnorm: null
        clipvalue: null
        global_clipnorm: null
        beta_1: 0.9
        beta_2: 0.99
        epsilon: 1.0e-07
        weight_decay_rate: 0.05
    learning_rate:
      type: cosine
      cosine:
        initial_learning_rate: 0.002
        decay_steps: null
        alpha: 0.0
    warmup:
      type: linear
      linear:
        warmup_learning_rate: 0.0
        warmup_steps: 30
    ema: null
    parameter_groups: []
  gradient_accumulation_steps: 1
  steps_per_loop: 100
  summary_interval: 25
  checkpoint_interval: 150
  max_to_keep: 2
  validation_interval: 450
  num_evaluations: null
  validation_steps: -1
  best_checkpoint_eval_metric: ''
  best_checkpoint_metric_comp: auto
  early_stopping_patience: null
  continuous_eval_timeout: 3600.0
  loss_upper_bound: 1000000.0
  input_pictures: true
  profile_steps: null
  callbacks: []
