import subprocess
import sys

from coldframe.cli.main import main
from tests.datasets.samples import LABELS, pictures, write_csv

LIGHT = """
import sys
import coldframe.cli.convert
assert not {"numpy", "PIL", "tensorflow"} & set(sys.modules)
from coldframe.cli.main import main
status = main(sys.argv[1:])
assert "tensorflow" not in sys.modules
sys.exit(status)
"""


def test_convert_reports_what_it_wrote_without_loading_tensorflow(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    pictures(tmp_path / "shots")
    write_csv(tmp_path / "pets", LABELS | {"b.jpg": [("猫", 1, 2, 30, 40)]})
    arguments = ["convert", tmp_path / "pets", f"--images={tmp_path}/shots", f"--out={tmp_path}/d"]
    done = subprocess.run([sys.executable, "-c", LIGHT, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert r"Classes (3): cat, dog, \u732b" in done.stdout
    assert f"--config_file={tmp_path}/d/data.yaml" in done.stdout
    assert "note: The source has no validation split" in done.stderr


def test_a_fault_in_the_data_exits_with_2_and_writes_nothing(tmp_path, capsys):
    write_csv(tmp_path / "pets")
    assert main(["convert", str(tmp_path / "pets"), f"--out={tmp_path}/d"]) == 2
    assert "2 of 2 images are not under" in capsys.readouterr().err
    assert not (tmp_path / "d").exists()
