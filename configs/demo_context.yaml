# Generated cameras that see a shape clearly by day and as a blur by night. This runs at once:
#   python train.py --experiment=context_small --config_file=configs/demo_context.yaml
# The file also fits retinanet_small, for the whole chain in docs/sequences.md.
task:
  init_checkpoint: null
  model:
    input_size: [48, 64, 3]
    min_level: 3
    max_level: 3
    anchor: {anchor_size: 2.2, aspect_ratios: [1.0]}
    decoder: {fpn: {num_filters: 32}}
    head: {num_convs: 1, num_filters: 32}
    detection_generator: {max_num_detections: 10}
  train_data:
    input_path: demo:clips  # Generated on first use, and cached as TFRecords.
    global_batch_size: 8
    parser: {max_num_instances: 4}
  validation_data:
    input_path: demo:clips
    global_batch_size: 16
trainer:
  train_steps: 250
  checkpoint_interval: 250
  validation_interval: 250
  optimizer_config:
    learning_rate: {cosine: {initial_learning_rate: 0.003}}
