# Two small hourglasses on generated stick figures, with no download:
#   python train.py --experiment=keypoints_hourglass_coco --config_file=configs/demo_keypoints.yaml
task:
  model:
    input_size: [64, 64, 3]
    network: {hourglass: {num_stacks: 2, depth: 2, num_filters: 48}}
    norm_activation: {norm_momentum: 0.9}
  heatmaps: {scale_sigmas_by_area: false, sigmas: 1.0}
  flip_average: true
  train_data:
    input_path: demo:figures  # Generated on first use. It brings its own skeleton.
    global_batch_size: 8
  validation_data:
    input_path: demo:figures
trainer:
  train_steps: 300
  summary_interval: 25
  checkpoint_interval: 150
  validation_interval: 150
  optimizer_config:
    learning_rate: {cosine: {initial_learning_rate: 0.005}}
    warmup: {linear: {warmup_steps: 20}}
