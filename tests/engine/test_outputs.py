"""Commands replace their own results, marked or not, and no other file."""

import io
import json

import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image

from coldframe.cli.main import main
from coldframe.console import Plot
from coldframe.drawing.plots import plot_lines, plot_statistics
from coldframe.drawing.sheet import contact_sheet, png_bytes
from coldframe.engine import outputs
from tests.support import image_bytes
from tests.tiny import box_data


def test_unmarked_sheets_and_plots_are_told_from_a_users_own(tmp_path):
    def is_ours(content):
        (tmp_path / "a.png").write_bytes(content)
        return outputs.is_png(str(tmp_path / "a.png"))

    plots = [Plot("", "", "", {"a": ([0, 1], [1, 0])})] * 3
    assert is_ours(plot_lines(plots))
    assert is_ours(plot_statistics({}, {"a": [1]}))
    assert is_ours(plot_statistics({}, dict.fromkeys("abcd", (1,))))
    assert is_ours(png_bytes(contact_sheet([np.zeros((5, 7, 3), np.uint8)])))
    Figure().savefig(figure := io.BytesIO())
    assert not any(map(is_ours, [figure.getvalue(), image_bytes(format="PNG"), b"text"]))


def test_an_unmarked_picture_is_ours_only_beside_our_predictions(tmp_path):
    (tmp_path / "pictures").mkdir()
    path, entry = str(tmp_path / "pictures/a.jpg"), {"image_id": "a", "file_name": "a.jpg"}
    for quality, results, expected in [
        (92, f"[\n{json.dumps(entry)}\n]\n", True),
        (92, "[\n\n]\n", True),
        (92, json.dumps([entry], indent=2), False),
        (75, "[\n\n]\n", False),
    ]:
        Image.new("RGB", (30, 20)).save(path, quality=quality)
        (tmp_path / "predictions.json").write_text(results)
        assert outputs.is_picture(path) == expected


@pytest.mark.parametrize("flag", ["--csv", "--curves"])
def test_compare_replaces_only_its_own_files(tmp_path, capsys, flag):
    (tmp_path / "params.yaml").write_text("experiment: line\n")
    path = tmp_path / "result"
    command = ["compare", str(tmp_path), f"{flag}={path}"]
    assert [main(command), main(command)] == [0, 0]
    path.write_text("run,distance\n")
    assert main(command) == 2 and path.read_text() == "run,distance\n"
    assert f"choose another {flag}" in capsys.readouterr().err


def test_inspect_refuses_before_it_writes_anything(tmp_path, capsys):
    (mine := tmp_path / "validation_statistics.png").write_bytes(image_bytes(format="PNG"))
    flags = [f"--out={tmp_path}", f"--params_override={box_data(tmp_path, 4)}"]
    assert main(["inspect", "--experiment=tiny_retinanet", *flags]) == 2
    assert f"{mine}: exists" in capsys.readouterr().err
    assert list(tmp_path.glob("*.png")) == [mine]
