"""A user's image files, told apart by content and shown upright.

The one EXIF rule: an image is turned as its orientation tag says, as a photo viewer turns it.
Records and predictions are both in the pixels of that upright image.
"""

import contextlib
import hashlib
import io
import os
import struct
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageFile, ImageOps, UnidentifiedImageError

from coldframe import files
from coldframe.datasets import likeness
from coldframe.datasets.deep_images import deep_colours, has_deep_colour, narrow_span, to_8_bits
from coldframe.errors import DataError

MAX_PIXELS = 175_000_000
MAX_BYTES = 2**30
IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".bmp", ".gif", ".webp"),
    *(".tif", ".tiff", ".ppm", ".pgm", ".avif"),
)

Image.init()
# Pillow knows more, some of them by running other programs.
_FORMATS: list[str] = [
    f for f in ("JPEG", "PNG", "BMP", "GIF", "WEBP", "TIFF", "PPM", "AVIF") if f in Image.OPEN
]
_JPEG = ("JPEG", "MPO")

# MAX_PIXELS is the limit here. Pillow starts to warn at half of it.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


@dataclass(frozen=True)
class StoredImage:
    """An upright image as a record holds it."""

    encoded: bytes
    format: str
    """Either "jpeg" or "png"."""
    width: int
    height: int
    digest: bytes
    """A hash of the user's file."""
    orientation: int = 1
    """The EXIF orientation of the user's file, which has been applied."""
    is_reencoded: bool = False
    is_stretched: bool = False
    """Whether it had 16 bits, and used too little of their range to keep its high byte."""
    thumbnail: bytes = b""


class _Deep(NamedTuple):
    values: np.ndarray
    span: tuple[int, int] | None


def open_upright(path: files.PathLike) -> Image.Image:
    """The image as 8-bit RGB, upright. Alpha is dropped, and an animation gives its first frame."""
    content = _read(path)
    with _opened(content, path) as image:
        return _upright_rgb(image, _deep_values(image, path, content))


def as_rgb(picture: Image.Image | np.ndarray) -> np.ndarray:
    """The uint8 [h, w, 3] pixels of an image in memory, by the rules for files.

    An array that is no picture is given back as it is.
    """
    if isinstance(picture, Image.Image):
        name = getattr(picture, "filename", "") or "The image"
        return np.asarray(_upright_rgb(picture, _deep_values(picture, name)))
    values = picture[..., None] if picture.ndim == 2 else picture
    is_whole = values.dtype.kind in "ub" and values.dtype.itemsize <= 2
    if not (is_whole and values.ndim == 3 and values.size and values.shape[2] <= 4):
        return picture
    values = values[..., :3] if values.shape[2] >= 3 else values[..., [0, 0, 0]]
    if values.dtype.itemsize == 2:
        return to_8_bits(values, narrow_span(values))
    return values * np.uint8(255) if values.dtype == bool else values


def unchanged_file(image: Image.Image) -> str | None:
    """The file that `image` was opened from, if it still shows the same."""
    path = getattr(image, "filename", None)
    if not path:
        return None
    with contextlib.suppress(DataError), _opened(_read(path), path) as again:
        pixels = [(i.tobytes(), i.size, i.mode, i.getpalette()) for i in (image, again)]
        if pixels[0] == pixels[1] and _orientation(image) == _orientation(again):
            return os.fsdecode(path)
    return None


def stored_image(path: files.PathLike, embedded: bytes | None = None) -> StoredImage:
    """The file, or `embedded`, decoded as a check. A plain, upright JPEG or PNG keeps its bytes."""
    content = _read(path, embedded)
    digest = hashlib.sha256(content).digest()
    with _opened(content, path) as image:
        orientation = _orientation(image)
        is_jpeg = image.format in _JPEG
        is_sound = _is_closed_jpeg(content, image) if is_jpeg else _is_sound_png(content)
        deep = _deep_values(image, path, content)
        is_stretched = deep is not None and deep.span is not None
        if is_sound and image.mode in ("RGB", "L") and orientation == 1 and not is_stretched:
            width, height = image.size
            # A JPEG at an eighth of its size still reads every byte.
            image.draft("L", (2 * likeness.SIDE, 2 * likeness.SIDE))
            format, small = "jpeg" if is_jpeg else "png", likeness.thumbnail(image)
            return StoredImage(content, format, width, height, digest, thumbnail=small)
        format = "jpeg" if is_jpeg or image.format in ("WEBP", "AVIF") else "png"
        upright, buffer = _upright_rgb(image, deep), io.BytesIO()
        upright.save(buffer, format, quality=95, subsampling=0, compress_level=3)
    content, small, (width, height) = buffer.getvalue(), likeness.thumbnail(upright), upright.size
    return StoredImage(
        content, format, width, height, digest, orientation, True, is_stretched, small
    )


def _is_closed_jpeg(content: bytes, image: Image.Image) -> bool:
    """Whether it has its end marker, which Pillow may do without and TensorFlow may not."""
    # A thumbnail within the metadata has a marker of its own.
    metadata = sum(4 + len(data) for _, data in getattr(image, "applist", []))
    return content.rfind(b"\xff\xd9") > metadata


def upright_point(x: Any, y: Any, orientation: int) -> tuple[Any, Any]:
    """Where a point of the unturned image lies in the upright one, both as fractions, or arrays."""
    if orientation >= 5:
        x, y = y, x
    return 1 - x if orientation in (2, 3, 6, 7) else x, 1 - y if orientation in (3, 4, 7, 8) else y


def upright_pixels(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """`upright_point`, for an [h, w] array that lies on the unturned image."""
    pixels = pixels.T if orientation >= 5 else pixels
    down, across = (-1 if orientation in turns else 1 for turns in ((3, 4, 7, 8), (2, 3, 6, 7)))
    return np.ascontiguousarray(pixels[::down, ::across])


def opened(
    path: files.PathLike, embedded: bytes | None = None
) -> contextlib.AbstractContextManager[Image.Image]:
    """The file as it is stored. Within the block, a fault in it raises DataError."""
    return _opened(_read(path, embedded), path)


def _read(path: files.PathLike, embedded: bytes | None = None) -> bytes:
    try:
        size = files.size(path) if embedded is None else len(embedded)
        if size > MAX_BYTES:
            raise DataError(f"{path}: is over the limit of {MAX_BYTES:,} bytes. Cut it into tiles.")
        if size == 0:
            raise DataError(f"{path}: is empty. Copy the image again.")
        return embedded or files.read_bytes(path)
    except OSError as error:
        raise DataError(f"{path}: cannot be read: {error.strerror}. Check the path.") from error


def _open(content: bytes) -> ImageFile.ImageFile:
    return Image.open(io.BytesIO(content), formats=_FORMATS)


@contextlib.contextmanager
def _opened(content: bytes, path: files.PathLike) -> Iterator[Image.Image]:
    try:
        with _open(content) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            yield image
    except DataError:
        raise
    except Image.DecompressionBombError:
        raise DataError(
            f"{path}: has more than the limit of {MAX_PIXELS:,} pixels. Cut it into tiles."
        ) from None
    except UnidentifiedImageError:
        raise DataError(
            f"{path}: is not an image that can be read. Save it as JPEG or PNG."
        ) from None
    except (OSError, ValueError, SyntaxError, EOFError, TypeError, struct.error) as error:
        raise DataError(f"{path}: is a damaged image ({error}). Copy it again.") from error


def _is_sound_png(content: bytes) -> bool:
    """Pillow decodes a PNG with a bad checksum or a cut end, but TensorFlow does not."""
    if not content.endswith(b"IEND\xaeB`\x82"):
        return False
    with _open(content) as image:
        image.verify()
        return image.format == "PNG"


def _orientation(image: Image.Image) -> int:
    try:
        orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
    except (SyntaxError, struct.error):  # Viewers show an image with a broken tag as it is.
        return 1
    return int(orientation) if orientation in range(2, 9) else 1


def _deep_values(image: Image.Image, path: files.PathLike, content: bytes = b"") -> _Deep | None:
    """Those of a 16-bit image. Only the file's `content` still has them if it is in colour."""
    if image.mode.startswith(("I", "F")):
        values = np.asarray(image)
        if image.mode == "F" or values.min() < 0 or values.max() > 0xFFFF:
            raise DataError(f"{path}: has 32-bit pixels, whose range is unknown. Save it as 8-bit.")
    elif content and image.format in ("PNG", "TIFF") and has_deep_colour(_open(content)):
        values = deep_colours(lambda: _open(content))
    else:
        return None
    return _Deep(values, narrow_span(values))


def _upright_rgb(image: Image.Image, deep: _Deep | None) -> Image.Image:
    image.load()  # First, because Pillow turns a TIFF as it loads, and removes the tag.
    orientation = _orientation(image)
    if deep is not None:
        image = Image.fromarray(to_8_bits(*deep))
    elif image.mode == "P":
        image = image.convert("RGBA")
    image = image.convert("RGB")
    image.info.clear()  # Metadata may be broken, and belongs in no record.
    image.getexif()[ExifTags.Base.Orientation] = orientation
    ImageOps.exif_transpose(image, in_place=True)
    return image
