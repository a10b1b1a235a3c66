import io

import numpy as np
from numpy.testing import assert_array_equal
from PIL import Image

from coldframe.drawing.sheet import contact_sheet, png_bytes


def test_images_of_any_size_appear_whole_in_reading_order():
    sizes = {100: (10, 30), 150: (25, 8), 200: (5, 5)}
    images = [np.full((*size, 3), grey, np.uint8) for grey, size in sizes.items()]
    sheet = contact_sheet(images, columns=2)
    first, second, third = (np.argwhere(sheet[..., 0] == grey) for grey in sizes)
    assert [len(first), len(second), len(third)] == [300, 200, 25]
    assert first[:, 1].max() < second[:, 1].min()
    assert second[:, 0].max() < third[:, 0].min()


def test_a_large_photograph_is_shrunk_in_proportion():
    sheet = contact_sheet([np.full((1000, 4000, 3), 255, np.uint8)])
    assert (sheet[..., 0] == 255).sum() == 256 * 1024


def test_a_key_is_written_under_the_pictures():
    images = [np.zeros((40, 90, 3), np.uint8)]
    plain, sheet = contact_sheet(images), contact_sheet(images, key="Truth")
    assert_array_equal(sheet[: len(plain)], plain)
    assert sheet[len(plain) :].max() > 200


def test_png_keeps_every_pixel():
    image = np.random.default_rng(0).integers(0, 256, (5, 7, 3), np.uint8)
    assert_array_equal(Image.open(io.BytesIO(png_bytes(image)), formats=["PNG"]), image)
