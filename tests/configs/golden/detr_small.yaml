experiment: detr_small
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
        model_id: 50
        bn_trainable: false
        convention: null
    norm_activation:
      activation: relu
      norm_epsilon: 0.001
      norm_momentum: 0.99
      use_sync_bn: false
    short_side: null
    level: 5
    num_queries: auto
    transformer:
      width: 256
      num_heads: 8
      hidden_width: 2048
      num_encoder_layers: 6
      num_decoder_layers: 6
      dropout_rate: 0.0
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
      - {crop: {probability: 0.5, stop_at: 1.0, min_side: 0.6, max_side: 1.0}}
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
  init_checkpoint: detr_coco
  init_checkpoint_modules: all
  freeze_backbone: auto
  cached_views: auto
  freeze_to_level: 2
  tile: auto
  max_num_eval_detections: auto
  ignore_difficult: true
  score_threshold: null
  losses:
    class_weight: 1.0
    no_object_weight: 0.1
    l1_weight: 5.0
    iou_weight: 2.0
    auxiliary: true
  min_short_side: null
trainer:
  train_steps: null
  train_epochs: auto
  optimizer_config:
    optimizer:
      type: adamw
      adamw:
        clipnorm: null
        clipvalue: null
        global_clipnorm: 0.1
        beta_1: 0.9
        beta_2: 0.999
        epsilon: 1.0e-07
        weight_decay_rate: 0.0001
    learning_rate:
      type: cosine
      cosine:
        initial_learning_rate: 5.0e-05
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
    - {pattern: backbone/*, rate_multiplier: 0.1, decay_multiplier: 1.0, frozen: false,
      warmup_learning_rate: null}
    - {pattern: [head/classes/*, head/no_object/*], rate_multiplier: 10.0, decay_multiplier: 1.0,
      frozen: false, warmup_learning_rate: null}
  gradient_accumulation_steps: 1
  steps_per_loop: 100
  summary_interval: 25
  checkpoint_interval: 250
  max_to_keep: 2
  validation_interval: 1000
  num_evaluations: 4
  validation_steps: -1
  best_checkpoint_eval_metric: ''
  best_checkpoint_metric_comp: auto
  early_stopping_patience: null
  continuous_eval_timeout: 3600.0
  loss_upper_bound: 1000000.0
  input_pictures: true
  profile_steps: null
  callbacks: []
