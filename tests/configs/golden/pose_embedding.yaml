experiment: pose_embedding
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
    keypoint_profile: 2DSTD13
    min_keypoint_score: 0.1
    embedding_type: gaussian
    embedding_size: 16
    unit_length: false
    num_blocks: 2
    layers_per_block: 2
    num_units: 1024
    dropout_rate: 0.3
    use_batch_norm: true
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
      type: pose_decoder
      pose_decoder:
        keypoint_profile_2d: 2DSTD13
        keypoint_profile_3d: 3DSTD16
        num_instances_per_record: 2
    parser:
      targets: host
      transforms: []
      stored_view_share: 0.0
      camera_azimuths: [45.0, 135.0, 225.0, 315.0]
      camera_elevation: 10.0
      camera_distance: 10.0
      aug_azimuth: [-180.0, 180.0]
      aug_elevation: [-30.0, 30.0]
      aug_roll: [-30.0, 30.0]
      aug_distance: [6.0, 20.0]
      aug_rand_hflip: true
      aug_noise: 0.0
      keypoint_dropout_share: 0.5
      keypoint_dropout_rate: 0.2
    is_training: true
    global_batch_size: 256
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
    input_path: ''
    weights: null
    mixing: exact
    repeat_factor_threshold: null
    tfds_name: ''
    tfds_split: ''
    tfds_data_dir: ''
    file_type: tfrecord
    decoder:
      type: pose_decoder
      pose_decoder:
        keypoint_profile_2d: 2DSTD13
        keypoint_profile_3d: 3DSTD16
        num_instances_per_record: 2
    parser:
      targets: host
      transforms: []
      stored_view_share: 0.0
      camera_azimuths: [45.0, 135.0, 225.0, 315.0]
      camera_elevation: 10.0
      camera_distance: 10.0
      aug_azimuth: [-180.0, 180.0]
      aug_elevation: [-30.0, 30.0]
      aug_roll: [-30.0, 30.0]
      aug_distance: [6.0, 20.0]
      aug_rand_hflip: true
      aug_noise: 0.0
      keypoint_dropout_share: 0.0
      keypoint_dropout_rate: 0.2
    is_training: false
    global_batch_size: 256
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
  init_checkpoint: null
  init_checkpoint_modules: all
  freeze_backbone: false
  cached_views: null
  freeze_to_level: null
  losses:
    triplet_weight: 1.0
    triplet_margin: 0.6931471805599453
    positive_pair_weight: 0.005
    prior_weight: 0.001
    contrastive_weight: 0.0
    temperature: 0.05
    num_samples: 20
    min_negative_distance: 0.1
    l2_weight_decay: 0.0
  hit_distance: 0.1
trainer:
  train_steps: 500000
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
        initial_learning_rate: 0.001
        decay_steps: null
        alpha: 0.0
    warmup:
      type: linear
      linear:
        warmup_learning_rate: 0.0
        warmup_steps: 100
    ema: null
    parameter_groups: []
  gradient_accumulation_steps: 1
  steps_per_loop: 500
  summary_interval: 500
  checkpoint_interval: 10000
  max_to_keep: 5
  validation_interval: 10000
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
