import pytest

from coldframe import ConfigError, get_experiment
from coldframe.configs.compare import advice
from coldframe.configs.loading.loader import checked_copy, to_yaml


@pytest.fixture
def load(tmp_path):
    def load(*texts, overrides=None, name="retinanet_coco"):
        paths = [tmp_path / f"my{index or ''}.yaml" for index in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return get_experiment(name, paths, overrides)

    return load


def refusal(load, *texts, **options):
    with pytest.raises(ConfigError) as error:
        load(*texts, **options)
    return str(error.value)


def test_later_layers_win_and_siblings_keep_the_recipes_values(load):
    config = load(
        "task: {train_data: {global_batch_size: 2, parser: {aug_scale_min: 0.5}}}",
        "task: {train_data: {global_batch_size: 4, shuffle_buffer_size: 7}}",
        overrides="task.train_data.shuffle_buffer_size=9",
    )
    data = config.task.train_data
    assert (data.global_batch_size, data.shuffle_buffer_size) == (4, 9)
    assert (data.parser.aug_scale_min, data.parser.aug_scale_max) == (0.5, 1.2)


def test_every_error_names_its_file_line_and_key(load):
    text = """task:
  freeze_backbone: "no way"
  model:
    num_clases: 3
    num_classes: four
    input_size: [320 320, 3]
    min_level: 3.9
    backbone: {type: resnett}
"""
    lines = [line.split("/")[-1] for line in refusal(load, text).splitlines()]
    assert len(lines) == 6
    assert lines[0].startswith("my.yaml:2: task.freeze_backbone must be true or false")
    assert (
        lines[1] == "my.yaml:4: task.model.num_clases is not a setting. Did you mean num_classes?"
    )
    assert lines[2].startswith("my.yaml:5: task.model.num_classes must be a whole number")
    assert lines[3].startswith("my.yaml:6: task.model.input_size must be a whole number")
    assert lines[4].startswith("my.yaml:7: task.model.min_level")
    assert "my.yaml:8" in lines[5] and "Did you mean resnet?" in lines[5]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("task: {model: {input_size: '640'}}", "must be a list"),
        ("task: {model: {backbone: {resnet: {model_id: 51}}}}", "one of 18, 34, 50, 101"),
        ("task: {model: {backbone: resnet}}", 'such as {type: "resnet"}'),
        ("task: {init_checkpoint_modules: backbon}", "Did you mean backbone?"),
        ("task: {num_classes: 3}", "Did you mean task.model.num_classes?"),
        ("task: {train_data: {global_batch_size: 0}}", "at least 1"),
        ("task: {train_data: {file_type: sstable}}", "Supported: tfrecord, tfrecord_compressed"),
        ("task: {train_data: {tfds_name: mnist, tfds_split: a}}", "Supported: coco, coco/2014"),
        ("task: {train_data: {tfds_name: voc, tfds_split: a, input_path: b}}", "both set"),
        ("task: {train_data: {decoder: {type: fancy}}}", "label_map_decoder"),
        ("task: {train_data: {parser: {unmatched_threshold: 0.6}}}", "my.yaml:1: task.train_data"),
        ("task: {losses: {box_loss_weight: .nan}}", "must be a number"),
        ("trainer:\n  max_to_keep: 1\n  max_to_keep: 2", "my.yaml:3: max_to_keep is set twice"),
        ("trainer:\n\tmax_to_keep: 1", "not tabs"),
        ("task: {label_map: !!python/name:os.system x}", "tag"),
        ("- a\n- b", "expected settings"),
        ("a: " + "[" * 101 + "]" * 101, "passes the limit"),
        ("- " * 100_000 + "a", "my.yaml:1"),
        ("a: &a [*a]", "passes the limit"),
        (b"task: {label_map: caf\xe9}", "my.yaml:1: is not UTF-8"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_wrong_settings_are_refused_with_the_fix(load, text, expected):
    assert expected in refusal(load, text)


def test_alias_expansion_is_refused_at_the_limit(load):
    rows = [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, 12)]
    assert "200,000 values" in refusal(load, "\n".join(["a0: &a0 x", *rows]))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_values_are_read_as_meant(load, encoding, monkeypatch):
    monkeypatch.setenv("HOME", "/home/ada")
    text = """task:
\xa0 freeze_backbone:\xa0True
  annotation_file: None
  label_map: ~/labels.csv
  train_data: &shared
    global_batch_size: 1_000
    drop_remainder: "false"
    tfds_split: no
  validation_data:
    <<: *shared
    global_batch_size: 1e1
  losses: {l2_weight_decay: 1e-3}
  model:
trainer: {loss_upper_bound: .inf}
"""
    config = load(text.replace("\n", "\r\n").encode(encoding), "", "# nothing")
    task = config.task
    assert task.freeze_backbone is True and task.annotation_file is None
    assert task.label_map == "/home/ada/labels.csv"
    assert (task.train_data.global_batch_size, task.validation_data.global_batch_size) == (1000, 10)
    assert task.validation_data.drop_remainder is False and task.train_data.tfds_split == "no"
    assert (task.losses.l2_weight_decay, config.trainer.loss_upper_bound) == (0.001, float("inf"))


@pytest.mark.parametrize(
    "overrides",
    [
        "task.model.input_size=[64, 96,3],task.train_data.input_path=a*,b*,runtime.tpu='x,y=1'",
        "{task: {model: {input_size: [64,96,3]}, train_data: {input_path: 'a*,b*'}}, "
        "runtime: {tpu: 'x,y=1'}}",
        {
            "task.model": {"input_size": (64, 96, 3)},
            "task.train_data.input_path": "a*,b*",
            "runtime.tpu": "x,y=1",
        },
    ],
)
def test_overrides_come_as_assignments_yaml_or_a_dict(load, overrides):
    config = load(overrides=overrides)
    assert config.task.model.input_size == [64, 96, 3]
    assert (config.task.train_data.input_path, config.runtime.tpu) == ("a*,b*", "x,y=1")


def test_a_changed_branch_that_is_not_selected_is_refused(load):
    cosine = "trainer: {optimizer_config: {learning_rate: {cosine: {alpha: %s}}}}"
    assert "learning_rate.type is stepwise" in refusal(load, cosine % 0.5)
    assert load(cosine % 0.0).trainer.optimizer_config.learning_rate.type == "stepwise"
    chosen = load(cosine % 0.5, overrides="trainer.optimizer_config.learning_rate.type=cosine")
    assert chosen.trainer.optimizer_config.learning_rate.get().alpha == 0.5


def test_a_later_layer_may_choose_another_branch(load):
    first = "task: {model: {backbone: {resnet: {model_id: 18}}}}"
    assert (
        load(first, "task.model.backbone.type: mobilenet").task.model.backbone.type == "mobilenet"
    )


def test_epochs_replace_steps_and_tfds_replaces_the_recipes_path(load):
    config = load("{trainer: {train_epochs: 2}, task.train_data: {tfds_name: voc, tfds_split: a}}")
    assert (config.trainer.train_steps, config.task.train_data.input_path) == (None, "")


def test_printed_yaml_loads_back_without_naming_the_experiment(load):
    config = load("task: {classes: [{id: 7, name: 'None', output: 0}, {name: '1e3', output: 1}]}")
    assert [entry.name for entry in config.task.classes] == ["None", "1e3"]
    assert load(to_yaml(config), name=None) == config


def test_paths_may_be_relative_to_their_file(load, tmp_path):
    assert load("task: {label_map: '${config_dir}/a.csv'}").task.label_map == f"{tmp_path}/a.csv"


def test_mistakes_made_in_python_are_caught_too(load):
    config = load()
    with pytest.raises(AttributeError, match="Did you mean train_steps"):
        config.trainer.train_step = 5
    config.trainer.train_steps = "many"
    with pytest.raises(ConfigError, match=r"trainer\.train_steps must be a whole number"):
        checked_copy(config)


def test_a_cut_batch_with_the_recipes_learning_rate_is_noted(load):
    small = "task.train_data.global_batch_size=4"
    assert "try 0.005" in advice(load(overrides=small))[0]
    assert not advice(load(overrides=f"{small},trainer.gradient_accumulation_steps=64"))
    rates = "trainer.optimizer_config.learning_rate.stepwise.values=[0.01,0.001,0.0001]"
    assert not advice(load(overrides=f"{small},{rates}"))
