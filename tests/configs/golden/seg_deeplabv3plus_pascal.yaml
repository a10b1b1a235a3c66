experiment: seg_deeplabv3plus_pascal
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
    num_classes: 21
    input_size: [512, 512, 3]
    backbone:
      type: dilated_resnet
      dilated_resnet:
        model_id: 101
        output_stride: 16
        multigrid: [1, 2, 4]
        stem_type: v1
    norm_activation:
      activation: swish
      norm_epsilon: 0.001
      norm_momentum: 0.9997
      use_sync_bn: true
    min_level: 3
    max_level: 6
    decoder:
      type: aspp
      aspp:
        level: 4
        dilation_rates: [6, 12, 18]
        num_filters: 256
        dropout_rate: 0.0
    head:
      level: 4
      num_convs: 2
      num_filters: 256
      prediction_kernel_size: 1
      upsample_factor: 1
      feature_fusion: deeplabv3plus
      low_level: 2
      low_level_num_filters: 48
  train_data:
    input_path: pascal_voc_seg/train_aug*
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
    global_batch_size: 16
    reference_batch_size: null
    drop_remainder: true
    dtype: float32
    shuffle_buffer_size: 1000
    cycle_length: 10
    prefetch_buffer_size: null
    seed: null
    num_examples: null
    skip_faulty_records: false
    tf_data_service_address: null
    output_size: []
    crop_size: []
    aug_scale_min: 0.5
    aug_scale_max: 2.0
    aug_rand_hflip: true
    preserve_aspect_ratio: true
    tf_resize_method: bilinear
  validation_data:
    input_path: pascal_voc_seg/val*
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
    global_batch_size: 8
    reference_batch_size: null
    drop_remainder: true
    dtype: float32
    shuffle_buffer_size: 1000
    cycle_length: 10
    prefetch_buffer_size: null
    seed: null
    num_examples: null
    skip_faulty_records: false
    tf_data_service_address: null
    output_size: []
    crop_size: []
    aug_scale_min: 1.0
    aug_scale_max: 1.0
    aug_rand_hflip: true
    preserve_aspect_ratio: true
    tf_resize_method: bilinear
  test_data:
    input_path: ''
    num_examples: null
  label_map: null
  classes: null
  annotation_file: null
  init_checkpoint: null
  init_checkpoint_modules: backbone
  freeze_backbone: false
  cached_views: null
  freeze_to_level: null
  tile: null
  losses:
    ignore_label: 255
    label_smoothing: 0.0
    class_weights: []
    top_k_percent_pixels: 1.0
    use_groundtruth_dimension: true
    loss_weight: 1.0
    l2_weight_decay: 0.0001
  source_masks: null
trainer:
  train_steps: 29745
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
      type: polynomial
      polynomial:
        initial_learning_rate: 0.007
        decay_steps: 29745
        end_learning_rate: 0.0
        power: 0.9
    warmup:
      type: linear
      linear:
        warmup_learning_rate: 0.0
        warmup_steps: 3305
    ema: null
    parameter_groups: []
  gradient_accumulation_steps: 1
  steps_per_loop: 661
  summary_interval: 661
  checkpoint_interval: 661
  max_to_keep: 5
  validation_interval: 661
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
