"""The base of every parser."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from coldframe.dataloaders.decoder import Example
from coldframe.dataloaders.faults import NOTES
from coldframe.dataloaders.transforms import DONE, Transforms
from coldframe.ops import random

Labels = dict[str, Any]
Parsed = tuple[Any, Labels]
ParseFunction = Callable[[Example, tf.Tensor], Parsed]


class Parser:
    """Turns a decoded example into a model's inputs and labels: `dataset.map(decoder).map(parser)`.

    Shapes are static and nothing is a string. Randomness comes only from the stateless `seed`.
    """

    group_size = 1
    """How many examples `parse_group` takes at once."""
    takes_batches = False
    """Whether `parse` also takes a batch of examples, with [B, 2] seeds.

    If the decoder does too, training runs no function per record.
    """
    host_only: tuple[str, ...] = ()
    """Labels that the trainer leaves out of its batches, as no accelerator takes strings."""
    fits_in: tuple[float, float] | None = None
    """If every image is shrunk to fit this height and width, training may decode it smaller."""
    listed_transforms: Transforms | None = None
    """Applied when the parser is called, as in a pipeline that has no Reader to do it."""

    def __call__(self, example: Example, seed: tf.Tensor | None = None) -> Parsed:
        seed = random.fresh_seed() if seed is None else seed
        if self.listed_transforms and DONE not in example:
            example = self.listed_transforms(self.before_transforms(example), seed)
        inputs, labels = self.parse(example, seed)
        return inputs, {key: value for key, value in labels.items() if key != NOTES}

    def parse(self, example: Example, seed: tf.Tensor) -> Parsed:
        """The labels may hold NOTES, int32 counts by description, which the trainer reports."""
        raise NotImplementedError

    def before_transforms(self, example: Example) -> Example:
        """What `parser.transforms` are given, such as the example with a smaller image."""
        return example

    def window(self, example: Example, seed: tf.Tensor) -> tf.Tensor | None:
        """The yxyx pixel box outside which `parse` will not look, or None for the whole image.

        Training may then give `parse` only that part as `image`, with its y, x as `image_origin`.
        Here the image is still encoded, and its size is the declared one. Not with `parse_group`.
        """
        return None

    def parse_group(
        self, examples: list[Example], seed: tf.Tensor, progress: tf.Tensor
    ) -> list[Parsed]:
        """One result for each example, of which any may draw on the others, as a mosaic does.

        `progress` runs from 0 to 1 over a training run, and stays 0 outside one.
        """
        return [self.parse(examples[0], seed)]


class _FunctionParser(Parser):
    """Lets `Task.build_parser` return a plain `function(example, seed)`."""

    def __init__(self, function: ParseFunction) -> None:
        self._function = tf.function(function)  # With AutoGraph, so `if tensor:` works.

    def parse(self, example: Example, seed: tf.Tensor) -> Parsed:
        return self._function(example, seed)


def as_parser(parser: Parser | ParseFunction) -> Parser:
    return parser if isinstance(parser, Parser) else _FunctionParser(parser)
