# Anchor-free YOLO on generated shapes, from scratch, small enough for a laptop:
#   python train.py --experiment=yolo_small --config_file=configs/demo_yolo.yaml
task:
  init_checkpoint: null
  model:
    input_size: [128, 128, 3]
    backbone:
      type: darknet
      darknet: {model_id: cspdarknettiny, min_level: 3, max_level: 4, width_scale: 0.5}
    decoder: {yolo_decoder: {num_filters: 48}}
    # Without these two lines and the two colour gains below, anchors are fitted to the shapes.
    anchor_boxes: {level_limits: [24]}
    detection_generator: {box_type: anchor_free, scale_xy: 1.5}
    # A new network learns boxes and classes only if they outweigh objectness. The class loss is
    # divided by 80, so 27 makes it about the mean over these three.
    loss: {iou_normalizer: 1.0, cls_normalizer: 27.0}
  train_data:
    input_path: demo:shapes  # Generated on first use, and cached as TFRecords.
    global_batch_size: 8
    parser:
      letter_box: true
      max_num_instances: 20
      # Without anchors these are factors: the recipe's 0.2 would brighten up to five times.
      aug_rand_saturation: 1.3
      aug_rand_brightness: 1.2
  validation_data:
    input_path: demo:shapes
    parser: {letter_box: true, max_num_instances: 20}
trainer:
  train_steps: 400
  checkpoint_interval: 200
  validation_interval: 200
  optimizer_config:
    learning_rate: {cosine: {initial_learning_rate: 0.004}}
