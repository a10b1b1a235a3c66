# The pixels of generated shapes, on a ResNet-18 from random weights, with no download:
#   python train.py --experiment=segmenter_small --config_file=configs/demo_segmenter.yaml
task:
  init_checkpoint: null
  model:
    input_size: [128, 128, 3]
    backbone: {type: resnet, resnet: {model_id: 18}}
  train_data:
    input_path: demo:pixels  # Generated on first use.
trainer:
  train_steps: 400
  num_evaluations: 1
