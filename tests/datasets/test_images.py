import io
import struct
import zlib

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image, ImageOps

from coldframe.datasets.images import open_upright, stored_image
from coldframe.errors import DataError
from tests.datasets.samples import picture, voc, write


def decode(content):
    return tf.io.decode_image(content, channels=3, expand_animations=False).numpy()


def oriented(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return exif


@pytest.mark.parametrize(
    ("mode", "colour", "format", "expected"),
    [
        ("L", 90, "JPEG", (90, 90, 90)),
        ("CMYK", (0, 255, 255, 0), "JPEG", (255, 0, 0)),
        ("RGB", (200, 100, 0), "PNG", (200, 100, 0)),
        ("RGBA", (200, 100, 0, 128), "PNG", (200, 100, 0)),
        ("LA", (90, 255), "PNG", (90, 90, 90)),
        ("1", 1, "PNG", (255, 255, 255)),
        ("P", (200, 100, 0), "PNG", (200, 100, 0)),
        ("I;16", 0x8000, "PNG", (128, 128, 128)),
        ("I;16", 0x8000, "TIFF", (128, 128, 128)),
        *(("RGB", (200, 100, 0), format, (200, 100, 0)) for format in ("BMP", "GIF", "WEBP")),
    ],
)
def test_any_kind_of_image_named_jpg_becomes_rgb(tmp_path, mode, colour, format, expected):
    path = tmp_path / "a.jpg"
    Image.new(mode, (24, 16), colour).save(path, format)
    stored = stored_image(path)
    assert (stored.width, stored.height) == (24, 16)
    for pixels in (np.asarray(open_upright(path)), decode(stored.encoded)):
        np.testing.assert_allclose(pixels, np.full((16, 24, 3), expected), atol=5)


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"exif": oriented(1)}])
def test_an_upright_jpeg_keeps_its_bytes(tmp_path, options):
    path = picture(tmp_path / "a.jpg", **options)
    assert stored_image(path).encoded == path.read_bytes()


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_conversion_and_prediction_turn_an_image_as_pillow_does(tmp_path, orientation, suffix):
    path = picture(tmp_path / f"a.{suffix}", exif=oriented(orientation))
    expected = np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(path.read_bytes()))))
    assert expected.shape == ((80, 40, 3) if orientation >= 5 else (40, 80, 3))
    np.testing.assert_array_equal(open_upright(path), expected)
    np.testing.assert_array_equal(decode(stored_image(path).encoded), expected)


@pytest.mark.parametrize(
    ("orientation", "drawn_upright", "note"),
    [
        *((turn, False, "and their labels with them") for turn in (5, 6, 7, 8)),
        *((turn, True, "as they were labelled") for turn in (5, 6, 7, 8)),
        *((turn, True, "taken as upright") for turn in (2, 3, 4)),
    ],
)
def test_a_box_stays_on_its_object_when_the_image_is_turned(
    data, result, orientation, drawn_upright, note
):
    image = Image.new("L", (80, 40))
    image.paste(255, (8, 8, 24, 16))
    image.save(data / "a.jpg", exif=oriented(orientation), quality=100)
    seen = ImageOps.exif_transpose(Image.open(data / "a.jpg")) if drawn_upright else image
    write(data / "a.xml", voc("a.jpg", [("mark", *bright_box(seen))], seen.size))
    converted = result()
    stored = Image.open(io.BytesIO(converted.records["a.jpg"]["image/encoded"][0]))
    assert not stored.getexif()
    assert converted.labels["a.jpg"] == [("mark", *bright_box(stored))]
    assert note in converted.notes


def bright_box(image):
    return image.convert("L").point(lambda value: 255 * (value > 128)).getbbox()


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"format": "png"}])
@pytest.mark.parametrize("lost", [1, 2, 3, 12, 20, 500])
def test_what_is_kept_of_a_cut_file_is_something_tensorflow_decodes(tmp_path, options, lost):
    path = picture(tmp_path / "a.jpg", **options)
    write(path, path.read_bytes()[:-lost])
    try:
        stored = stored_image(path)
    except DataError as error:
        assert "a.jpg: is a damaged image" in str(error)
    else:
        assert lost < 500 and decode(stored.encoded).shape == (40, 80, 3)


def png_header(width, height):
    chunk = b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)
    checked = chunk + struct.pack(">I", zlib.crc32(chunk))
    return b"\x89PNG\r\n\x1a\n\0\0\0\x0d" + checked + b"\0\0\0\0IDAT"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"<html>Not found</html>", "is not an image"),
        (png_header(100_000, 100_000), "more than the limit of 175,000,000 pixels"),
        (png_header(17_501, 10_000), "more than the limit of 175,000,000 pixels"),
    ],
)
@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("read", [open_upright, stored_image])
def test_what_is_no_usable_image_is_refused(tmp_path, read, content, message):
    with pytest.raises(DataError, match=rf"a\.jpg: .*{message}"):
        read(write(tmp_path / "a.jpg", content))
