"""A colour for each class, the same in every picture."""

import colorsys

Colour = tuple[int, int, int]

GOLDEN_RATIO = (5**0.5 - 1) / 2


def colour_of(key: int) -> Colour:
    """A bright colour. Hues step by the golden ratio, so that near keys look unlike."""
    saturation, value = [(0.85, 1.0), (0.6, 1.0), (0.95, 0.8)][key % 3]
    red, green, blue = colorsys.hsv_to_rgb(key * GOLDEN_RATIO % 1, saturation, value)
    return round(255 * red), round(255 * green), round(255 * blue)


def ink_on(background: Colour) -> Colour:
    """Black or white, whichever reads better."""
    red, green, blue = background
    return (0, 0, 0) if 0.299 * red + 0.587 * green + 0.114 * blue > 130 else (255, 255, 255)
