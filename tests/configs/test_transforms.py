import re

import pytest

import coldframe
from coldframe import ConfigError, setting
from coldframe.configs.loading.loader import checked_copy, to_yaml
from coldframe.configs.transforms import listed


def load(folder, recipe, entry, data="train_data"):
    path = folder / "my.yaml"
    path.write_text(
        f"task:\n  {data}:\n    parser:\n      transforms:\n      - noise\n      - {entry}"
    )
    return coldframe.get_experiment(recipe, path)


@pytest.mark.parametrize(
    ("recipe", "entry", "message"),
    [
        ("retinanet_small", "rotaton", "Did you mean rotation?"),
        ("retinanet_small", "rotation: {degres: 5}", "Did you mean degrees?"),
        ("yolo_small", "blur: {probability: 2}", "1.blur.probability must"),
        ("yolo_small", "scale: {min_factor: 2}", "min_factor must not pass max_factor, 1.25"),
        ("keypoints_small", "mosaic", "combines images, but the model sees one object's crop"),
        ("context_small", "mixup", "combines images, but each has its own memory bank"),
    ],
)
def test_a_wrong_entry_is_named_by_file_and_line(tmp_path, recipe, entry, message):
    with pytest.raises(ConfigError, match=rf"my\.yaml:6: .*{re.escape(message)}"):
        load(tmp_path, recipe, entry)


def test_validation_data_and_poses_take_no_transforms(tmp_path):
    with pytest.raises(ConfigError, match=r"my\.yaml:\d: .* is only for train_data"):
        load(tmp_path, "retinanet_small", "blur", "validation_data")
    with pytest.raises(ConfigError, match=r"my\.yaml:\d: .* is for images"):
        load(tmp_path, "pose_embedding_small", "blur")


def test_a_stored_list_reads_back(tmp_path):
    config = load(tmp_path, "yolo_small", "mosaic: {stop_at: 0.9}")
    (tmp_path / "params.yaml").write_text(to_yaml(config))
    noise, mosaic = coldframe.get_experiment(
        None, tmp_path / "params.yaml"
    ).task.train_data.parser.transforms
    assert (noise.type, mosaic.type, mosaic.get().stop_at) == ("noise", "mosaic", 0.9)


def test_an_argument_cannot_take_the_name_of_a_common_setting():
    with pytest.raises(ConfigError, match="rename its argument probability"):
        coldframe.register_transform("clash", lambda sample, seed, probability=0.5: sample)


def test_a_plugins_own_setting_of_that_name_stays_its_own():
    class OwnParser(coldframe.ParserConfig):
        transforms: list[str] = setting(["sharpen"], "The plugin's own.")

    class OwnData(coldframe.DataConfig):
        parser: OwnParser = setting(OwnParser, "Its parser.")

    parser = checked_copy(OwnData()).parser
    assert parser.transforms == ["sharpen"] and not listed(parser)
