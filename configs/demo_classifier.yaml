# Names a generated shape, on a ResNet-18 from random weights, with no download:
#   python train.py --experiment=classifier_small --config_file=configs/demo_classifier.yaml
task:
  init_checkpoint: null
  model:
    input_size: [64, 64, 3]
    backbone: {type: resnet, resnet: {model_id: 18}}
    norm_activation: {norm_momentum: 0.9}
  train_data:
    input_path: demo:classes  # Generated on first use.
trainer:
  train_steps: 300
  num_evaluations: 1
