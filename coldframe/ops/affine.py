"""One transform for pixels, points and boxes, so that labels cannot drift from their image."""

from typing import NamedTuple, TypeAlias

import tensorflow as tf

Number: TypeAlias = float | tf.Tensor


class Affine(NamedTuple):
    """Maps y, x points in pixels, where (0, 0) is the outer corner of the first pixel.

    Affine.rotation(0.1).about(centre).then(Affine.translation(0.0, 8.0)).points(keypoints)
    """

    matrix: tf.Tensor
    """[2, 3], from a point's (y, x, 1) to its new (y, x). `points` and `inverse` take batches."""

    @classmethod
    def of(cls, first_row: list[Number], second_row: list[Number]) -> "Affine":
        return cls(tf.convert_to_tensor([first_row, second_row], tf.float32))

    @classmethod
    def translation(cls, y: Number, x: Number) -> "Affine":
        return cls.of([1.0, 0.0, y], [0.0, 1.0, x])

    @classmethod
    def scaling(cls, y: Number, x: Number) -> "Affine":
        return cls.of([y, 0.0, 0.0], [0.0, x, 0.0])

    @classmethod
    def shear(cls, y: Number, x: Number) -> "Affine":
        """Moves y by `y` per pixel of x, and x by `x` per pixel of y."""
        return cls.of([1.0, y, 0.0], [x, 1.0, 0.0])

    @classmethod
    def rotation(cls, radians: Number) -> "Affine":
        """Anticlockwise, as seen on screen."""
        cos, sin = tf.cos(radians), tf.sin(radians)
        return cls.of([cos, -sin, 0.0], [sin, cos, 0.0])

    def then(self, other: "Affine") -> "Affine":
        return Affine(other.matrix @ tf.concat([self.matrix, [[0.0, 0.0, 1.0]]], axis=0))

    def about(self, centre: tf.Tensor) -> "Affine":
        """The same transform, with the point `centre` as its origin."""
        y, x = centre[0], centre[1]
        return Affine.translation(-y, -x).then(self).then(Affine.translation(y, x))

    def inverse(self) -> "Affine":
        (a, b, y), (c, d, x) = (tf.unstack(r, 3, -1) for r in tf.unstack(self.matrix, 2, -2))
        rows = [tf.stack([d, -b, b * x - d * y], -1), tf.stack([-c, a, c * y - a * x], -1)]
        return Affine(tf.stack(rows, -2) / (a * d - b * c)[..., None, None])

    def points(self, points: tf.Tensor) -> tf.Tensor:
        """Maps [..., N, 2] points."""
        per_y, per_x, shift = tf.unstack(self.matrix[..., None, :, :], 3, axis=-1)
        return points[..., :1] * per_y + points[..., 1:] * per_x + shift

    def boxes(self, boxes: tf.Tensor) -> tf.Tensor:
        """The upright boxes that enclose [N, 4] boxes once they are mapped."""
        moved = self.points(tf.gather(boxes, [[0, 1], [0, 3], [2, 1], [2, 3]], axis=-1))
        return tf.concat([tf.reduce_min(moved, axis=1), tf.reduce_max(moved, axis=1)], axis=-1)

    def image(
        self, image: tf.Tensor, size: tuple[int, int] | tf.Tensor, fill: float = 0.0
    ) -> tf.Tensor:
        """Resamples an [h, w, C] image bilinearly onto a canvas of `size`."""
        # The op maps output indices to input indices, x first. An index is a centre less a half.
        half = Affine.translation(0.5, 0.5)
        back = half.then(self.inverse()).then(Affine.translation(-0.5, -0.5)).matrix
        transform = tf.concat([tf.gather(tf.reshape(back, [6]), [4, 3, 5, 1, 0, 2]), [0, 0]], 0)
        warped = tf.raw_ops.ImageProjectiveTransformV3(
            images=image[None],
            transforms=transform[None],
            output_shape=size,
            fill_value=fill,
            interpolation="BILINEAR",
        )
        return warped[0]
