# Boxes and masks of generated shapes, on a ResNet-18 from random weights, with no download:
#   python train.py --experiment=masks_small --config_file=configs/demo_masks.yaml
task:
  init_checkpoint: null
  model:
    input_size: [128, 128, 3]
    max_level: 4
    backbone: {type: resnet, resnet: {model_id: 18}}
    mask_head: {level: 2}
  train_data:
    input_path: demo:masks  # Generated on first use.
trainer:
  train_steps: 400
  num_evaluations: 1
