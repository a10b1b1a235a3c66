experiment: detr_coco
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
    input_size: [1333, 1333, 3]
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
    short_side: 800
    level: 5
    num_queries: 100
    transformer:
      width: 256
      num_heads: 8
      hidden_width: 2048
      num_encoder_layers: 6
      num_decoder_layers: 6
      dropout_rate: 0.1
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
      - {crop: {probability: 0.5, stop_at: 1.0, min_side: 0.6, max_side: 1.0}}
      aug_rand_hflip: true
      max_oversize: 1.0
      max_num_instances: 100
    is_training: true
    global_batch_size: 64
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
    global_batch_size: 64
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
  freeze_to_level: 2
  tile: null
  max_num_eval_detections: 100
  ignore_difficult: true
  score_threshold: null
  losses:
    class_weight: 1.0
    no_object_weight: 0.1
    l1_weight: 5.0
    iou_weight: 2.0
    auxiliary: true
  min_short_side: 480
trainer:
  train_steps: 554400
  train_epochs: null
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
      type: stepwise
      stepwise:
        boundaries: [369600]
        values: [0.0001, 1.0e-05]
    warmup:
      type: null
    ema: null
    parameter_groups:
    - {pattern: backbone/*, rate_multiplier: 0.1, decay_multiplier: 1.0, frozen: false,
      warmup_learning_rate: null}
  gradient_accumulation_steps: 1
  steps_per_loop: 1848
  summary_interval: 1848
  checkpoint_interval: 1848
  max_to_keep: 5
  validation_interval: 9240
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
