site_name: coldframe
theme: {name: readthedocs, navigation_depth: 2}
hooks: [tools/site_hooks.py]
validation: {omitted_files: warn, absolute_links: warn, unrecognized_links: warn, anchors: warn}

nav:
  - Home: README.md
  - Guides:
      - first_model.md
      - sizing.md
      - data.md
      - results.md
      - augmentation.md
      - predict.md
      - video.md
      - labelling.md
      - trackers.md
      - devices.md
      - garden.md
      - plugins.md
      - callbacks.md
  - Tasks:
      - detector.md
      - masks.md
      - classifier.md
      - segmenter.md
      - DETR: detr.md
      - RetinaNet and shared models: models.md
      - yolo.md
      - keypoints.md
      - sequences.md
      - pose.md
  - Reference:
      - configuration.md
      - training.md
      - scoring.md
      - performance.md
      - formats.md
      - inputs.md
      - Commands: commands.md
      - Settings: settings.md
      - Model Garden's keys: garden_keys.md
      - Python: python.md
  - The project:
      - architecture.md
      - CONTRIBUTING.md
      - CHANGELOG.md
