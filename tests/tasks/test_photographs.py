"""Training decodes a large JPEG at a smaller scale, and its labels stay on their objects."""

import io

import numpy as np
import pytest
from PIL import Image

import coldframe
from tests import tiny
from tests.support import box_record, write_records
from tests.tasks.detector import samples

SIZE, BOX = (1600, 2400), np.array([0.25, 0.125, 0.75, 0.5])


@pytest.mark.parametrize("make", [tiny.tiny_retinanet, samples.experiment])
def test_boxes_fit_their_objects_in_a_photograph(tmp_path, make):
    image, (top, left, bottom, right) = np.zeros((*SIZE, 3), np.uint8), np.int32(BOX * (SIZE * 2))
    image[top:bottom, left:right] = 255
    Image.fromarray(image).save(buffer := io.BytesIO(), "JPEG")
    stored = {"image/encoded": buffer.getvalue(), "image/height": SIZE[0], "image/width": SIZE[1]}
    config = make()
    data = config.task.train_data
    data.input_path = str(write_records(tmp_path / "r", [box_record([BOX], [1], stored)]))
    data.global_batch_size, data.parser.transforms, config.task.model.num_classes = 4, [], 2
    task = coldframe.get_task(config.task)
    parser = task.build_parser(task.resolve().train_data)
    assert max(parser.fits_in) <= max(SIZE) / 2
    for row in task.build_inputs(task.config.train_data).unbatch().take(4).as_numpy_iterator():
        pixels, labels = parser.shown(*row)
        white = np.argwhere(pixels.min(-1) > 190)
        np.testing.assert_allclose(labels["boxes"][0], [*white.min(0), *white.max(0) + 1], atol=1)
