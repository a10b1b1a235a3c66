import io

import numpy as np
from PIL import Image

from coldframe.datasets import Notes
from coldframe.datasets.demos import clips
from tests.clips import as_lists


def test_night_frames_are_the_same_whatever_the_class(monkeypatch):
    def pictures():
        records = clips.generate().items[4].encode(Notes()).records
        return [clip["image/encoded"] for clip in map(as_lists, records)]

    squares = pictures()
    monkeypatch.setattr(clips, "COLOURS", dict.fromkeys(["a", "triangle", "b"], (255, 0, 0)))
    is_same = [before == after for before, after in zip(squares, pictures(), strict=True)]
    assert is_same == [False, True, False, True]
    assert np.asarray(Image.open(io.BytesIO(squares[0][0][0]))).shape == (48, 64, 3)
