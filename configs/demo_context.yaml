# Generated cameras that see a shape clearly by day and as a blur by night. Only the second of
# these, which has the camera's memory bank, can tell the class at night:
#   python train.py --experiment=retinanet_small --config_file=configs/demo_context.yaml
#   python train.py --experiment=context_small --config_file=configs/demo_context.yaml
task:
  init_checkpoint: null
  freeze_to_level: null  # For runs that go on from one of these.
  model:
    input_size: [48, 64, 3]
    min_level: 3
    max_level: 3
    anchor: {anchor_size: 2.2, aspect_ratios: [1.0]}
    backbone:
      type: darknet
      darknet: {model_id: cspdarknettiny, min_level: 3, max_level: 3, width_scale: 0.25}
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
  train_steps: 400
  checkpoint_interval: 400
  validation_interval: 400
  optimizer_config:
    learning_rate: {cosine: {initial_learning_rate: 0.01}}
