import re
from pathlib import Path

from coldframe.datasets import registry
from tests.datasets.samples import picture, write


def test_the_format_in_the_manual_is_detected_and_converts(data, result, monkeypatch):
    formats = registry.dataset_formats
    formats.names()
    monkeypatch.setattr(formats, "_entries", dict(formats._entries))
    manual = (Path(__file__).parents[2] / "docs" / "formats.md").read_text(encoding="utf-8")
    exec(re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1], {})
    picture(data / "a.jpg")
    write(data / "a.boxes", "cat 8 4 40 20")
    converted = result()
    assert converted.summary["format"] == "boxes"
    assert converted.labels == {"a.jpg": [("cat", 8, 4, 40, 20)]}
