"""A PNG for each image, with the values or colours that the training masks had."""

import numpy as np
from PIL import Image, ImageColor

from coldframe.inference.writers.base import Found, Writer, register_writer
from coldframe.records import masks


class MaskImageWriter(Writer):
    takes = ("mask_files",)
    needs_images = False

    def add(self, found: Found) -> None:
        path = self.folder / self.beside(found.file_name, ".", ".png")
        ids = np.zeros((found.height, found.width), np.uint8)
        for entry in found.objects:
            ids[masks.pixels_of(entry["segmentation"])] = entry["category_id"]
        path.parent.mkdir(parents=True, exist_ok=True)
        self._painted(ids).save(path)

    def _painted(self, ids: np.ndarray) -> Image.Image:
        source = self.model.contract["mask_files"]
        colours = np.array([*map(ImageColor.getrgb, source["colours"])], np.uint8)
        if source["mode"] == "colour":
            return Image.fromarray(colours[ids])
        values = np.array(source["values"] or range(256))
        image = Image.fromarray(values.astype(np.uint8 if values.max() < 256 else np.uint16)[ids])
        if source["mode"] == "palette":
            palette = np.zeros((256, 3), np.uint8)
            # Ids that no class has come first, so that they cover no colour.
            used = [*range(len(colours)), *(id for id in self.model.classes if id < len(colours))]
            palette[values[used]] = colours[used]
            image.putpalette(palette.tobytes())
        return image


register_writer("masks", MaskImageWriter)
