experiment: context_retinanet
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
    trim_input: null
    min_level: 3
    max_level: 7
    anchor:
      num_scales: 3
      aspect_ratios: [0.5, 1.0, 2.0]
      anchor_size: 4.0
    decoder:
      type: fpn
      fpn:
        num_filters: 256
        use_separable_conv: false
    head:
      num_convs: 4
      num_filters: 256
      use_separable_conv: false
    detection_generator:
      pre_nms_top_k: 5000
      pre_nms_score_threshold: 0.05
      nms_iou_threshold: 0.5
      max_num_detections: 100
      use_class_agnostic_nms: false
    context:
      feature_length: null
      max_num_context_features: 100
      width: 256
      temperature: 0.1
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
      type: sequence_decoder
      sequence_decoder:
        label_map: ''
        use_display_name: false
        fully_annotated: false
        load_context_features: true
        load_context_image_ids: false
    parser:
      targets: device
      transforms: []
      match_threshold: 0.5
      unmatched_threshold: 0.5
      aug_rand_hflip: true
      aug_scale_min: 0.8
      aug_scale_max: 1.2
      use_autoaugment: false
      resize_on_device: true
      skip_crowd_during_training: true
      max_num_instances: 100
    is_training: true
    global_batch_size: 64
    reference_batch_size: null
    drop_remainder: true
    dtype: bfloat16
    shuffle_buffer_size: 2000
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
      type: sequence_decoder
      sequence_decoder:
        label_map: ''
        use_display_name: false
        fully_annotated: false
        load_context_features: true
        load_context_image_ids: false
    parser:
      targets: device
      transforms: []
      match_threshold: 0.5
      unmatched_threshold: 0.5
      aug_rand_hflip: false
      aug_scale_min: 1.0
      aug_scale_max: 1.0
      use_autoaugment: false
      resize_on_device: false
      skip_crowd_during_training: true
      max_num_instances: 100
    is_training: false
    global_batch_size: 8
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
  losses:
    focal_loss_alpha: 0.25
    focal_loss_gamma: 1.5
    huber_loss_delta: 0.1
    box_loss_weight: 50.0
    loss_weight: 1.0
    l2_weight_decay: 0.0001
trainer:
  train_steps: null
  train_epochs: 12.0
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
      type: cosine
      cosine:
        initial_learning_rate: 0.04
        decay_steps: null
        alpha: 0.0
    warmup:
      type: linear
      linear:
        warmup_learning_rate: 0.0
        warmup_steps: 500
    ema: null
    parameter_groups: []
  gradient_accumulation_steps: 1
  steps_per_loop: 462
  summary_interval: 462
  checkpoint_interval: 462
  max_to_keep: 5
  validation_interval: 462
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
