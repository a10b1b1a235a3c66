experiment: classifier_small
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
      type: dinov2
      dinov2:
        width: 384
        blocks: [11, 12]
        rate_multiplier: 0.05
        layer_decay: 0.8
        pyramid:
          num_filters: 128
          detail_filters: 24
          dropout_rate: 0.1
    norm_activation:
      activation: relu
      norm_epsilon: 0.001
      norm_momentum: 0.99
      use_sync_bn: false
    dropout_rate: 0.0
    add_head_batch_norm: false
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
      - {crop: {probability: 0.5, stop_at: 1.0, min_side: 0.7, max_side: 1.0}}
    is_training: true
    global_batch_size: auto
    reference_batch_size: 32
    drop_remainder: true
    dtype: bfloat16
    shuffle_buffer_size: 1000
    cycle_length: null
    prefetch_buffer_size: null
    seed: null
    num_examples: null
    skip_faulty_records: false
    tf_data_service_address: null
    is_multilabel: false
    image_field_key: image/encoded
    label_field_key: image/class/label
    aug_rand_hflip: auto
    aug_crop: false
    crop_area_range: [0.08, 1.0]
    center_crop_fraction: 0.875
    tf_resize_method: area
    mixup_and_cutmix: null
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
    is_multilabel: false
    image_field_key: image/encoded
    label_field_key: image/class/label
    aug_rand_hflip: true
    aug_crop: false
    crop_area_range: [0.08, 1.0]
    center_crop_fraction: 0.875
    tf_resize_method: area
    mixup_and_cutmix: null
  test_data:
    input_path: ''
    num_examples: null
  label_map: null
  classes: null
  annotation_file: null
  init_checkpoint: facebook/dinov2-small
  init_checkpoint_modules: all
  freeze_backbone: auto
  cached_views: auto
  freeze_to_level: null
  losses:
    label_smoothing: 0.0
    class_weights: []
    loss_weight: 1.0
    l2_weight_decay: auto
  evaluation:
    top_k: 5
trainer:
  train_steps: null
  train_epochs: auto
  optimizer_config:
    optimizer:
      type: adamw
      adamw:
        clipnorm: null
        clipvalue: null
        global_clipnorm: null
        beta_1: 0.9
        beta_2: 0.999
        epsilon: 1.0e-07
        weight_decay_rate: 0.0
    learning_rate:
      type: cosine
      cosine:
        initial_learning_rate: 0.0003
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
    - {pattern: backbone/*, rate_multiplier: 1.0, decay_multiplier: 0.0, frozen: false,
      warmup_learning_rate: null}
  gradient_accumulation_steps: 1
  steps_per_loop: 100
  summary_interval: 100
  checkpoint_interval: 2000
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
