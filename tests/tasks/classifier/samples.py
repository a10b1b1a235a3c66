import coldframe
from tests import tiny  # noqa: F401  It registers the tiny backbone.
from tests.support import image_bytes

TINY = {
    "task.init_checkpoint": None,
    "task.model": {"input_size": [32, 64, 3], "backbone.dinov2": {"width": 64, "blocks": [1]}},
    "task.train_data.global_batch_size": 4,
    "task.train_data.reference_batch_size": None,
    "trainer": {"train_steps": 4, "input_pictures": False},
}


def class_folders(folder, counts=(("cat", 6), ("dog", 3), ("owl", 3))):
    for split in ("train", "val"):
        for kind, (name, count) in enumerate(counts):
            (folder / split / name).mkdir(parents=True)
            for number in range(count):
                content = image_bytes(seed=100 * kind + 10 * len(split) + number)
                (folder / split / name / f"{number}.jpg").write_bytes(content)
    return f"task.train_data.input_path={folder}"


def experiment(*overrides):
    return coldframe.get_experiment("classifier_small", overrides=[TINY, *overrides])
