"""Compares an image with the one expected."""

from typing import Any

from .reading import Malformed, ending_of, opening

_USUAL_TOLERANCE = 2


def opened(name: str) -> Any:
    from PIL import Image

    with opening(name, "an image"):
        image = Image.open(name)
        image.load()
    promised = Image.registered_extensions().get(f".{ending_of(name)}")
    if promised and promised != {"MPO": "JPEG"}.get(str(image.format), image.format):
        raise Malformed(f"{name} is really a {image.format} image.")
    return image


def is_blank(image: Any) -> bool:
    return all(low == high for low, high in _as_seen(image).getextrema())


def problem(
    name: str, size: list[float] | None, mode: str, tolerance: float | None, like: str | None = None
) -> str | None:
    from PIL import Image, ImageChops, ImageStat

    expected = Image.open(like) if like else None
    try:
        image = opened(name)
    except Malformed as error:
        return str(error)
    wanted = tuple(map(int, size)) if size else expected.size if expected else image.size
    if image.size != wanted:
        return f"{name} has {image.width} by {image.height} pixels, not {wanted[0]} by {wanted[1]}."
    if mode and image.mode != mode:
        return f"{name} has the mode {image.mode}, not {mode}."
    if expected is None:
        return None
    difference = ImageChops.difference(_as_seen(image), _as_seen(expected.resize(image.size)))
    mean = max(ImageStat.Stat(difference).mean)
    allowed = _USUAL_TOLERANCE if tolerance is None else tolerance
    if mean > allowed:
        return f"{name} differs from the expected image by {mean:.1f} of 255, and may by {allowed:g}."
    return None


def _as_seen(image: Any) -> Any:
    """The colour of a transparent pixel does not count."""
    return image.convert("RGBA").convert("RGBa")
