# Laid over configs/demo.yaml by the checks that need many steps rather than a good model.
task:
  model:
    input_size: [64, 64, 3]
    max_level: 3
    backbone: {type: mobilenet, mobilenet: {filter_size_scale: 0.25}}
    decoder: {fpn: {num_filters: 16}}
    head: {num_filters: 16}
  train_data: {global_batch_size: 4, shuffle_buffer_size: 256}
trainer:
  input_pictures: false
  optimizer_config: {ema: {}}
