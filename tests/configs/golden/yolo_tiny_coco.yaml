experiment: yolo_tiny_coco
runtime:
  distribution_strategy: auto
  num_gpus: 0
  all_reduce_alg: null
  num_cpu_devices: 1
  tpu: null
  mixed_precision_dtype: auto
  loss_scale: null
  enable_xla: false
  run_eagerly: false
  seed: 0
  deterministic: false
task:
  model:
    num_classes: 80
    input_size: [416, 416, 3]
    backbone:
      type: darknet
      darknet:
        model_id: cspdarknettiny
        min_level: 4
        max_level: 5
        width_scale: 1.0
        depth_scale: 1.0
    norm_activation:
      activation: leaky
      norm_epsilon: 1.0e-05
      norm_momentum: 0.99
      use_sync_bn: true
    min_level: null
    max_level: null
    decoder:
      type: yolo_decoder
      yolo_decoder:
        version: v4
        type: tiny
        activation: same
        num_filters: null
        num_blocks: 2
    head:
      smart_bias: true
    anchors: null
    anchor_boxes:
      boxes:
      - {box: [10.0, 14.0]}
      - {box: [23.0, 27.0]}
      - {box: [37.0, 58.0]}
      - {box: [81.0, 82.0]}
      - {box: [135.0, 169.0]}
      - {box: [344.0, 319.0]}
      anchors_per_scale: 3
      level_limits: null
    darknet_based_model: true
    detection_generator:
      box_type: original
      scale_xy: 1.05
      iou_thresh: 0.001
      nms_thresh: 0.6
      max_boxes: 300
      pre_nms_points: 5000
      use_class_agnostic_nms: false
    loss:
      use_scaled_loss: false
      box_loss_type: ciou
      iou_normalizer: 0.07
      cls_normalizer: 1.0
      object_normalizer: 1.0
      objectness_smooth: 0.0
      ignore_thresh: 0.7
      max_delta: .inf
      label_smoothing: 0.0
      update_on_repeat: true
  train_data:
    input_path: coco/train*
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
        coco91_to_80: true
    parser:
      targets: device
      transforms: []
      aug_scale_min: 0.5
      aug_scale_max: 1.5
      jitter: 0.3
      label_format: sparse
      max_num_instances: 300
      letter_box: false
      random_flip: true
      random_pad: true
      aug_rand_translate: 0.0
      aug_rand_hue: 0.1
      aug_rand_saturation: 1.5
      aug_rand_brightness: 1.5
      area_thresh: 0.1
      skip_crowd_during_training: false
      anchor_thresh: 1.0
      use_tie_breaker: false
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
    is_training: true
    global_batch_size: 512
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
  validation_data:
    input_path: coco/val*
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
        coco91_to_80: true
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
      anchor_thresh: 1.0
      use_tie_breaker: false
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
    global_batch_size: 8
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
  init_checkpoint: null
  init_checkpoint_modules: all
  freeze_backbone: false
  cached_views: null
  freeze_to_level: null
  tile: null
  max_num_eval_detections: 100
  ignore_difficult: true
  score_threshold: null
  weight_decay: 0.0
  smart_bias_lr: 0.0
trainer:
  train_steps: 553126
  train_epochs: null
  optimizer_config:
    optimizer:
      type: sgd_torch
      sgd_torch:
        clipnorm: null
        clipvalue: null
        global_clipnorm: null
        momentum: 0.9
        nesterov: true
        momentum_start: 0.9
        warmup_steps: 2000
        weight_decay: 0.0005
    learning_rate:
      type: stepwise
      stepwise:
        boundaries: [442500, 497814]
        values: [0.04176, 0.004176, 0.0004176]
    warmup:
      type: linear
      linear:
        warmup_learning_rate: 0.0
        warmup_steps: 2000
    ema:
      average_decay: 0.9998
      dynamic_decay: true
      start_step: 0
      trainable_weights_only: false
    parameter_groups: []
  gradient_accumulation_steps: 1
  steps_per_loop: 231
  summary_interval: 231
  checkpoint_interval: 231
  max_to_keep: 5
  validation_interval: 1155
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
