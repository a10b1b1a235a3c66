import pytest
import yaml

from coldframe.cli.main import main
from tests.support import start


def test_commands_that_only_read_settings_never_import_tensorflow():
    program = """
import contextlib, sys
from coldframe.cli.main import main
for line in ["list", "config --experiment=retinanet_coco", "train --experiment=no", "--help"]:
    with contextlib.suppress(SystemExit):
        main(line.split())
print("loaded:", {"tensorflow", "keras", "numpy"} & set(sys.modules))
"""
    output = start("-c", program).communicate()[0]
    assert "retinanet_small " in output and "focal_loss_gamma: 1.5" in output
    assert output.endswith("loaded: set()\n")


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("trian", "Did you mean train?"),
        ("train --experiment=retinanet_cocco", "Did you mean retinanet_coco?"),
        ("config --experiment=retinanet_cocco", "Did you mean retinanet_coco?"),
        ("inspect --experiment=retinanet_cocco", "Did you mean retinanet_coco?"),
        ("train", "--experiment"),
        ("train --experiment=retinanet_coco --mode=evl", "Did you mean eval?"),
        ("train --experiment=retinanet_coco --config=a", "Did you mean --config_file?"),
        ("train --experiment=retinanet_coco --config_file=absent.yaml", "absent.yaml: cannot be"),
        ("train --experiment=retinanet_coco --gin_file=a.gin", "only for garden/"),
        ("train --experiment=retinanet_coco --params_override=trainer", "expected settings"),
        ("train --experiment=garden/maskrcnn_resnetfpn_coco", 'pip install ".[garden]"'),
        ("list --plugin=no_such_module", "no such module"),
    ],
)
def test_a_users_fault_gives_a_message_and_status_2(line, expected, capsys):
    assert main(line.split()) == 2
    assert expected in capsys.readouterr().err


def test_config_resolves_classes_from_the_label_map(tmp_path, capsys):
    (tmp_path / "labels.csv").write_text("3,cat\n70,dog\n")
    flags = ["config", "--experiment=retinanet_small"]
    flags.append(f"--params_override=task.label_map={tmp_path}/labels.csv")
    assert main(flags) == 0
    task = yaml.safe_load(capsys.readouterr().out)["task"]
    assert task["model"]["num_classes"] == 2
    assert task["classes"][1] == {"id": 70, "name": "dog", "output": 1}
    assert main([*flags, "--params_override=task.model.num_classes=70"]) == 2
    assert "or to 71" in capsys.readouterr().err
