experiment: masks_coco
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
    num_classes: 91
    input_size: [640, 640, 3]
    backbone:
      type: resnet
      resnet:
        model_id: 50
        bn_trainable: true
        convention: null
    norm_activation:
      activation: relu
      norm_epsilon: 0.001
      norm_momentum: 0.99
      use_sync_bn: false
    min_level: 3
    max_level: 5
    decoder:
      type: fpn
      fpn:
        num_filters: 256
        use_separable_conv: false
    head:
      num_shared_convs: 1
      num_convs: 2
      num_filters: 256
      max_distance: 18
    detection_generator:
      pre_nms_top_k: 3000
      pre_nms_score_threshold: 0.01
      nms_iou_threshold: 0.6
      max_num_detections: 100
      use_class_agnostic_nms: false
    mask_head:
      level: 2
      num_convs: 2
      num_filters: 128
      num_prototypes: 32
      shape_size: 7
      output_size: 56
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
        coco91_to_80: false
    parser:
      targets: device
      transforms:
      - {mosaic: {probability: 1.0, stop_at: 0.9, min_factor: 0.6, max_factor: 1.0,
          margin: 0.25}}
      - {scale: {probability: 1.0, stop_at: 0.9, min_factor: 0.5, max_factor: 1.5}}
      - {colour: {probability: 1.0, stop_at: 1.0, hue: 0.01, saturation: 0.3, brightness: 0.25,
          contrast: 0.0}}
      aug_rand_hflip: true
      max_oversize: 1.0
      max_num_instances: 300
    is_training: true
    global_batch_size: 128
    reference_batch_size: null
    drop_remainder: true
    dtype: bfloat16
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
        coco91_to_80: false
    parser:
      targets: device
      transforms: []
      aug_rand_hflip: false
      max_oversize: 1.0
      max_num_instances: 100
    is_training: false
    global_batch_size: 128
    reference_batch_size: null
    drop_remainder: true
    dtype: bfloat16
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
  freeze_to_level: null
  tile: null
  max_num_eval_detections: 100
  ignore_difficult: true
  score_threshold: null
  assignment:
    top_k: 10
    alpha: 0.5
    beta: 6.0
  losses:
    focal_power: 2.0
    class_weight: 1.0
    iou_weight: 2.0
    distribution_weight: 0.5
    l2_weight_decay: 0.0
    mask_weight: 2.0
    mask_size: 28
    num_sampled_masks: 64
trainer:
  train_steps: 92400
  train_epochs: null
  optimizer_config:
    optimizer:
      type: adamw
      adamw:
        clipnorm: null
        clipvalue: null
        global_clipnorm: 10.0
        beta_1: 0.9
        beta_2: 0.999
        epsilon: 1.0e-07
        weight_decay_rate: 0.05
    learning_rate:
      type: cosine
      cosine:
        initial_learning_rate: 0.001
        decay_steps: null
        alpha: 0.0
    warmup:
      type: linear
      linear:
        warmup_learning_rate: 0.0
        warmup_steps: 1000
    ema:
      average_decay: 0.9995
      dynamic_decay: true
      start_step: 0
      trainable_weights_only: false
    parameter_groups:
    - {pattern: backbone/*, rate_multiplier: 0.3, decay_multiplier: 1.0, frozen: false,
      warmup_learning_rate: null}
  gradient_accumulation_steps: 1
  steps_per_loop: 924
  summary_interval: 924
  checkpoint_interval: 924
  max_to_keep: 5
  validation_interval: 4620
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
