# A pose embedding on a generated stick figure, small enough for a laptop:
#   python train.py --experiment=pose_embedding_small --config_file=configs/demo_pose.yaml
task:
  train_data:
    input_path: demo:poses  # Generated on first use, and cached as TFRecords.
  validation_data:
    input_path: demo:poses
trainer:
  train_steps: 1500
  summary_interval: 100
  checkpoint_interval: 500
  validation_interval: 500
