experiment: keypoints_small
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
      activation: relu
      norm_epsilon: 0.001
      norm_momentum: 0.9
      use_sync_bn: false
    network:
      type: deconv
      deconv:
        num_filters: 64
        use_skips: true
    heatmap_stride: 4
    crop: loose
    loose_scale: 1.25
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
      type: parts_decoder
      parts_decoder: {}
    parser:
      targets: device
      transforms: []
      aug_box_shift_probability: 0.0
      aug_box_shift_extent: 8.0
      aug_rand_hflip: true
      aug_color_probability: 0.5
      aug_color_fast: true
      aug_rotation: 15.0
      aug_scale_min: 0.85
      aug_scale_max: 1.15
      aug_translate: 0.05
      max_num_instances: 16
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
      type: parts_decoder
      parts_decoder: {}
    parser:
      targets: device
      transforms: []
      aug_box_shift_probability: 0.0
      aug_box_shift_extent: 8.0
      aug_rand_hflip: false
      aug_color_probability: 0.0
      aug_color_fast: false
      aug_rotation: 0.0
      aug_scale_min: 1.0
      aug_scale_max: 1.0
      aug_translate: 0.0
      max_num_instances: 16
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
  freeze_to_level: null
  skeleton: null
  default_skeleton: null
  heatmaps:
    sigmas: 0.8
    scale_sigmas_by_area: false
    round_centres: false
    background:
      add_target_left_right_pairs: true
      add_non_target_parts: true
      non_target_include_occluded: false
      add_non_target_left_right_pairs: true
  losses:
    heatmap_loss: softmax
    background: unused
    ignore_unlabelled: false
    l2_weight_decay: 0.0
  flip_average: true
  detections:
    file: null
    min_score: 0.0
    category_ids: null
  pck_threshold: 0.05
trainer:
  train_steps: 600
  train_epochs: null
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
        weight_decay_rate: 0.05
    learning_rate:
      type: cosine
      cosine:
        initial_learning_rate: 0.0015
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
  checkpoint_interval: 200
  max_to_keep: 2
  validation_interval: 200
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
