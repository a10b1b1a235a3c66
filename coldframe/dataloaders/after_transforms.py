"""Puts `parser.transforms` in front of any parser, a plugin's too, in a Reader's pipeline."""

import tensorflow as tf

from coldframe.configs.data import DataConfig
from coldframe.dataloaders.decoder import Decoder, Example
from coldframe.dataloaders.parser import Parsed, ParseFunction, Parser, as_parser
from coldframe.dataloaders.transforms import Transforms
from coldframe.errors import ConfigError
from coldframe.ops import random


def after_transforms(parser: Parser | ParseFunction, data: DataConfig, decoder: Decoder) -> Parser:
    """The list is the data's, or that of a parser which was made from other settings."""
    parser = as_parser(parser)
    listed = Transforms.of(data.parser, data.is_training, getattr(decoder, "skeleton", None))
    own = parser.listed_transforms
    if own and (not data.is_training or (listed and listed.entries != own.entries)):
        raise ConfigError("The parser has other transforms than the data. Make it of data.parser.")
    transforms = own or listed
    return _AfterTransforms(transforms, parser) if transforms else parser


class _AfterTransforms(Parser):
    """It has no `window`, since any part of an image may come into view."""

    def __init__(self, transforms: Transforms, parser: Parser) -> None:
        self._transforms, self.host_only = transforms, parser.host_only
        self.group_size = transforms.group_size * parser.group_size
        self._before, self.fits_in = parser.before_transforms, parser.fits_in
        self._parse_group = tf.function(parser.parse_group, autograph=False)

    def parse_group(
        self, examples: list[Example], seed: tf.Tensor, progress: tf.Tensor
    ) -> list[Parsed]:
        size, examples = self._transforms.group_size, list(map(self._before, examples))
        # The first is the parser's usual seed, so a list that is off leaves its draws alone.
        seeds = [seed, *random.split(tf.reverse(seed, [0]), len(examples))]
        rows = [
            self._transforms.apply(examples[at : at + size], seeds[at], progress)
            for at in range(0, len(examples), size)
        ]
        # The parser's own mosaic takes a column, whose images the list has not yet combined.
        columns = [
            self._parse_group(list(column), seeds[at], progress)
            for at, column in enumerate(zip(*rows, strict=True))
        ]
        return [parsed for row in zip(*columns, strict=True) for parsed in row]
