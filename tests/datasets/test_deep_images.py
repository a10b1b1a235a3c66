"""16-bit images get one rule: in conversion, in prediction, and in records that hold them."""

import struct

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

from coldframe.dataloaders.images import decode_image
from coldframe.datasets.images import open_upright, stored_image


def scene(ground, square, corner):
    values = np.full((12, 16), ground, np.uint16)
    values[4:8, 4:8], values[0, 0] = square, corner
    return values


def colour_tiff(values):
    """Pillow cannot write one with 16 bits."""
    height, width, _ = values.shape
    tags = {256: width, 257: height, 258: 16, 259: 1, 262: 2, 273: 8, 277: 3, 279: values.nbytes}
    entries = b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in tags.items())
    header = b"II*\0" + struct.pack("<I", 8 + values.nbytes)
    return header + values.astype("<u2").tobytes() + struct.pack("<H", 8) + entries + bytes(4)


@pytest.mark.parametrize("kind", [1, 2, 3, 4, "tif", "pgm", "colour tif", "packed tif"])
@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ((20, 240, 130), (0, 255, 127)),
        ((29_000, 29_100, 29_020), (0, 255, 51)),
        ((100, 4095, 65_535), (0, 255, 255)),
        ((500, 500, 900), (0, 0, 255)),
        ((0x1000, 0x5000, 0x23FF), (0x10, 0x50, 0x23)),
    ],
    ids=["dim", "thermal", "a hot pixel", "a lone spot", "wide, so the high byte"],
)
def test_contrast_is_kept(tmp_path, kind, values, expected):
    path, values = tmp_path / "image", scene(*values)
    if isinstance(kind, int):  # A PNG with this many channels.
        bands = [values] * (1 if kind < 3 else 3) + [0 * values + 0xFFFF] * (kind in (2, 4))
        path.write_bytes(tf.io.encode_png(np.dstack(bands)).numpy())
    elif kind == "colour tif":
        path.write_bytes(colour_tiff(np.dstack([values] * 3)))
    elif kind == "pgm":
        path.write_bytes(b"P5 16 12 65535\n" + values.astype(">u2").tobytes())
    else:
        Image.fromarray(values).save(
            path, "TIFF", compression=None if kind == "tif" else "tiff_lzw"
        )
    records = [stored_image(path).encoded] + [path.read_bytes()] * isinstance(kind, int)
    for pixels in (open_upright(path), *(decode_image(tf.constant(each)) for each in records)):
        np.testing.assert_array_equal(pixels, np.dstack([scene(*expected)] * 3))


def test_colours_share_one_stretch_in_numpy_and_in_a_graph(tmp_path):
    values = np.random.default_rng(0).integers(300, [900, 1400, 4000], (9, 14, 3), np.uint16)
    (tmp_path / "a.png").write_bytes(content := tf.io.encode_png(values).numpy())
    [in_graph] = tf.data.Dataset.from_tensors(content).map(decode_image).as_numpy_iterator()
    np.testing.assert_array_equal(open_upright(tmp_path / "a.png"), in_graph)
    assert in_graph[..., 0].max() < 50 and in_graph[..., 2].max() == 255
