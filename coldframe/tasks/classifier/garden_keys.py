"""Model Garden's keys for classification."""

from coldframe.configs.loading.garden_keys import harmless, unsupported

_DATA = "task.*_data"

harmless(_DATA, "decode_jpeg_only", "Images are decoded by their content.")
harmless(_DATA, "randaug_magnitude", "Matters only with aug_policy.")
unsupported(
    _DATA,
    {"aug_type": None, "three_augment": False, "color_jitter": 0.0, "random_erasing": None},
    "List augmentations such as colour and erasing under parser.transforms.",
)
unsupported(_DATA, {"repeated_augment": None}, "A batch holds each image once.")
unsupported("task.model", {"kernel_initializer": "random_uniform"}, "The head starts uniformly.")
harmless("task.model", "output_softmax", "Predictions are always probabilities.")
harmless("task.losses", "one_hot soft_labels", "Labels are always shares of the classes.")
unsupported(
    "task.losses",
    {"use_binary_cross_entropy": False},
    "The loss is binary only for a classifier with is_multilabel.",
)
harmless(
    "task.evaluation",
    "precision_and_recall_thresholds report_per_class_precision_and_recall",
    "Precision and recall are always given by class, for several labels at 0.5.",
)
unsupported("task", {"model_output_keys": []}, "The model has one output.")
