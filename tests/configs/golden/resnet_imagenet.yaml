experiment: resnet_imagenet
runtime:
  distribution_strategy: auto
  num_gpus: 0
  all_reduce_alg: null
  num_cpu_devices: 1
  tpu: null
  mixed_precision_dtype: auto
  loss_scale: null
  enable_xla: true
  run_eagerly: false
  seed: 0
  deterministic: false
task:
  model:
    num_classes: 1001
    input_size: [224, 224, 3]
    backbone:
      type: resnet
      resnet:
        model_id: 50
        bn_trainable: true
        convention: null
    norm_activation:
      activation: relu
      norm_epsilon: 1.0e-05
      norm_momentum: 0.9
      use_sync_bn: false
    dropout_rate: 0.0
    add_head_batch_norm: false
  train_data:
    input_path: imagenet-2012-tfrecord/train*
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
    is_training: true
    global_batch_size: 4096
    reference_batch_size: null
    drop_remainder: true
    dtype: float32
    shuffle_buffer_size: 10000
    cycle_length: 10
    prefetch_buffer_size: null
    seed: null
    num_examples: null
    skip_faulty_records: false
    tf_data_service_address: null
    is_multilabel: false
    image_field_key: image/encoded
    label_field_key: image/class/label
    aug_rand_hflip: true
    aug_crop: true
    crop_area_range: [0.08, 1.0]
    center_crop_fraction: 0.875
    tf_resize_method: bilinear
    mixup_and_cutmix: null
  validation_data:
    input_path: imagenet-2012-tfrecord/valid*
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
    global_batch_size: 4096
    reference_batch_size: null
    drop_remainder: true
    dtype: float32
    shuffle_buffer_size: 10000
    cycle_length: 10
    prefetch_buffer_size: null
    seed: null
    num_examples: null
    skip_faulty_records: false
    tf_data_service_address: null
    is_multilabel: false
    image_field_key: image/encoded
    label_field_key: image/class/label
    aug_rand_hflip: true
    aug_crop: true
    crop_area_range: [0.08, 1.0]
    center_crop_fraction: 0.875
    tf_resize_method: bilinear
    mixup_and_cutmix: null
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
  losses:
    label_smoothing: 0.0
    class_weights: []
    loss_weight: 1.0
    l2_weight_decay: 0.0001
  evaluation:
    top_k: 5
trainer:
  train_steps: 28080
  train_epochs: null
  optimizer_config:
    optimizer:
      type: sgd
      sgd:
        clipnorm: null
        clipvalue: null
        global_clipnorm: null
        momentum: 0.9
        nesterov: false
    learning_rate:
      type: stepwise
      stepwise:
        boundaries: [9360, 18720, 24960]
        values: [1.6, 0.16, 0.016, 0.0016]
    warmup:
      type: linear
      linear:
        warmup_learning_rate: 0.0
        warmup_steps: 1560
    ema: null
    parameter_groups: []
  gradient_accumulation_steps: 1
  steps_per_loop: 312
  summary_interval: 312
  checkpoint_interval: 312
  max_to_keep: 5
  validation_interval: 312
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
