experiment: detector_small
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
    num_classes: null
    input_size: auto
    backbone:
      type: resnet
      resnet:
        model_id: 18
        bn_trainable: true
        convention: null
    norm_activation:
      activation: relu
      norm_epsilon: 0.001
      norm_momentum: 0.9
      use_sync_bn: false
    min_level: auto
    max_level: 5
    decoder:
      type: fpn
      fpn:
        num_filters: 64
        use_separable_conv: false
    head:
      num_shared_convs: 1
      num_convs: 1
      num_filters: 64
      max_distance: 14
    detection_generator:
      pre_nms_top_k: auto
      pre_nms_score_threshold: 0.01
      nms_iou_threshold: 0.6
      max_num_detections: auto
      use_class_agnostic_nms: false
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
      transforms:
      - {mosaic: {probability: 0.5, stop_at: 0.8, min_factor: 0.6, max_factor: 1.0,
          margin: 0.25}}
      - {scale: {probability: 1.0, stop_at: 0.8, min_factor: 0.75, max_factor: 1.25}}
      - {colour: {probability: 1.0, stop_at: 1.0, hue: 0.01, saturation: 0.3, brightness: 0.25,
          contrast: 0.0}}
      aug_rand_hflip: auto
      max_oversize: 1.0
      max_num_instances: auto
    is_training: true
    global_batch_size: auto
    reference_batch_size: 4
    drop_remainder: true
    dtype: bfloat16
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
      aug_rand_hflip: false
      max_oversize: 1.0
      max_num_instances: auto
    is_training: false
    global_batch_size: auto
    reference_batch_size: 4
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
  freeze_to_level: 2
  tile: auto
  max_num_eval_detections: auto
  ignore_difficult: true
  score_threshold: null
  assignment:
    top_k: 10
    alpha: 1.0
    beta: 2.0
  losses:
    focal_power: 2.0
    class_weight: 2.0
    iou_weight: 2.0
    distribution_weight: 0.5
    l2_weight_decay: 0.0
trainer:
  train_steps: null
  train_epochs: auto
  optimizer_config:
    optimizer:
      type: muon
      muon:
        clipnorm: null
        clipvalue: null
        global_clipnorm: 10.0
        beta_1: 0.9
        beta_2: 0.999
        epsilon: 1.0e-07
        weight_decay_rate: 0.05
        pattern: [backbone/pyramid_*, decoder/*, head/*_conv/*]
        update_size: 0.4
    learning_rate:
      type: cosine
      cosine:
        initial_learning_rate: 0.004
        decay_steps: null
        alpha: 0.0
    warmup:
      type: linear
      linear:
        warmup_learning_rate: 0.0
        warmup_steps: 30
    ema:
      average_decay: 0.99
      dynamic_decay: true
      start_step: 0
      trainable_weights_only: false
    parameter_groups:
    - {pattern: backbone/*, rate_multiplier: 0.25, decay_multiplier: 1.0, frozen: false,
      warmup_learning_rate: null}
  gradient_accumulation_steps: 1
  steps_per_loop: 100
  summary_interval: 25
  checkpoint_interval: 250
  max_to_keep: 2
  validation_interval: 1000
  num_evaluations: 2
  validation_steps: -1
  best_checkpoint_eval_metric: ''
  best_checkpoint_metric_comp: auto
  early_stopping_patience: null
  continuous_eval_timeout: 3600.0
  loss_upper_bound: 1000000.0
  input_pictures: true
  profile_steps: null
  callbacks: []
