"""Image editing. The expected pixels are worked out here, and Pillow only writes them as a PNG."""

import io
from random import Random
from typing import Any

from workings.evals.suites.making import Parts, parts, task

Pixels = list[list[tuple[int, ...]]]

_TILE = 20


def _mosaic(rng: Random, width: int, height: int) -> Pixels:
    tiles = [[tuple(rng.randbytes(3)) for _ in range(width // _TILE)] for _ in range(height // _TILE)]
    return [[tiles[y // _TILE][x // _TILE] for x in range(width)] for y in range(height)]


def _png(pixels: Pixels) -> bytes:
    from PIL import Image

    raw = bytes(channel for row in pixels for pixel in row for channel in pixel)
    mode = "L" if len(pixels[0][0]) == 1 else "RGB"
    Image.frombytes(mode, (len(pixels[0]), len(pixels)), raw).save(content := io.BytesIO(), "PNG")
    return content.getvalue()


def _looks_like(name: str, pixels: Pixels) -> dict[str, Any]:
    return {"image": name, "size": [len(pixels[0]), len(pixels)], "like": _png(pixels), "tolerance": 2}


@task
def greyscale(rng: Random) -> Parts:
    pixels = _mosaic(rng, 160, 120)
    grey: Pixels = [[(round(0.299 * r + 0.587 * g + 0.114 * b),) for r, g, b in row] for row in pixels]
    return parts(
        "Convert poster.png to a single-channel greyscale image of the same size, with the usual ITU-R 601 "
        "luma weights, and save it as grey.png.",
        files={"poster.png": _png(pixels)},
        checks=[_looks_like("grey.png", grey) | {"mode": "L"}],
        code="""
            from PIL import Image
            Image.open("poster.png").convert("L").save("grey.png")
        """,
        answer="The greyscale image is grey.png.",
    )


@task
def rotate(rng: Random) -> Parts:
    pixels = _mosaic(rng, 180, 100)
    turned = [list(row) for row in zip(*reversed(pixels), strict=True)]
    return parts(
        "scan.png is on its side. Turn it a quarter turn clockwise, with nothing cut off, and save it as "
        "upright.png.",
        files={"scan.png": _png(pixels)},
        checks=[_looks_like("upright.png", turned)],
        code="""
            from PIL import Image
            Image.open("scan.png").rotate(-90, expand=True).save("upright.png")
        """,
        answer="The turned image is upright.png.",
    )


@task
def crop_and_shrink(rng: Random) -> Parts:
    pixels = _mosaic(rng, 200, 120)
    return parts(
        "Make an avatar from banner.png: crop the largest centred square, shrink it to 60 by 60 pixels with "
        "nearest-neighbour resampling, and save it as avatar.png.",
        files={"banner.png": _png(pixels)},
        checks=[_looks_like("avatar.png", [row[40:160:2] for row in pixels[::2]])],
        code="""
            from PIL import Image, ImageOps
            ImageOps.fit(Image.open("banner.png"), (60, 60), Image.Resampling.NEAREST).save("avatar.png")
        """,
        answer="The avatar is avatar.png.",
    )
