# RetinaNet on generated shapes, small enough for a laptop. `make demo` runs:
#   python train.py --experiment=retinanet_coco --config_file=configs/demo.yaml
task:
  init_checkpoint: null
  model:
    num_classes: null  # From the data.
    input_size: [128, 128, 3]
    min_level: 3
    max_level: 4
    anchor: {anchor_size: 2.5, aspect_ratios: [1.0]}
    backbone: {resnet: {model_id: 18}}
    decoder: {fpn: {num_filters: 48}}
    head: {num_convs: 1, num_filters: 48}
    norm_activation: {norm_momentum: 0.9}
  train_data:
    input_path: demo:shapes  # Generated on first use, and cached as TFRecords.
    global_batch_size: 8
  validation_data:
    input_path: demo:shapes
trainer:
  train_steps: 350
  summary_interval: 25
  checkpoint_interval: 175
  validation_interval: 175
  optimizer_config:
    optimizer: {type: adamw}
    learning_rate: {type: cosine, cosine: {initial_learning_rate: 0.003}}
    warmup: {linear: {warmup_learning_rate: 0, warmup_steps: 25}}
