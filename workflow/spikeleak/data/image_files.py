"""Image files as arrays [3, H, W]."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, ImageSequence

from spikeleak.errors import InputError

_DEPTHS = (8, 10, 12, 14, 16)  # the bits that sensors fill of a 16-bit pixel


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(path) as image:
            yield image
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"{path}: is not a readable image ({error}). Replace or remove it.") from None


def _pages(image: Image.Image) -> int:
    """How many pages an image file has, not counting thumbnails or the extra pictures that phones add to a JPEG."""
    if getattr(image, "n_frames", 1) == 1 or image.format == "MPO":
        return 1
    sizes = [page.size for page in ImageSequence.Iterator(image)]
    image.seek(0)
    return sizes.count(sizes[0])


def upright(path: Path) -> Image.Image:
    with _opened(path) as image:
        if (pages := _pages(image)) > 1:
            raise InputError(
                f"{path}: has {pages} pages, and an image file is one record of one page. Save each page as a file, "
                "or all records in one .npz with `layout: NTHW` (pages over time) or `layout: NCHW`."
            )
        turned = ImageOps.exif_transpose(image)
    beyond_16_bits = turned.mode == "I" and (np.asarray(turned) >> 16).any()
    if turned.mode == "F" or beyond_16_bits:
        raise InputError(f"{path}: has 32-bit pixels of unknown range. Save it with 8 or 16 bits, or use an .npz.")
    return turned


def depths(paths: list[Path], as_stored: bool) -> list[int]:
    """The bits that each 16-bit gray file among these uses.

    All are read at the largest, so that a dark image stays darker than a bright one.
    """
    gray, colour = [], {}
    for path in paths:
        with _opened(path) as image:
            if image.mode.startswith("I"):
                gray.append(int(np.asarray(image).max()))
            elif image.mode in ("RGB", "RGBA") and ";16" in str(getattr(image, "tile", "")) and image.format != "BMP":
                colour[path] = int(np.asarray(image.convert("RGB")).max())  # Pillow keeps the upper 8 bits
    if colour and (as_stored or max(colour.values()) < 64):
        raise InputError(
            f"{next(iter(colour))}: is a 16-bit colour image whose lower 8 bits matter, and those cannot be read. "
            "Save the images with 8 bits, or in one .npz."
        )
    return [next((bits for bits in _DEPTHS if top < 2**bits), 16) for top in gray]


def _opaque(image: Image.Image) -> Image.Image:
    """The image on a white background, or on a black one if everything drawn is nearly white."""
    if "A" not in image.getbands() and "transparency" not in image.info:
        return image
    image = image.convert("RGBA")
    alpha = np.asarray(image)[..., 3]
    if alpha.min() == alpha.max():  # the alpha channel is the same everywhere, so it holds no shape
        return image
    white_ink = np.asarray(image.convert("L"))[alpha > alpha.max() // 2].min() > 200
    return Image.alpha_composite(Image.new("RGBA", image.size, "black" if white_ink else "white"), image)


def pixels(image: Image.Image, size: tuple[int, ...], bits: int | None = None, as_stored: bool = False) -> np.ndarray:
    """One image [3, H, W] as bytes. A data set with 16-bit files gives floats under `scale: none`."""
    sides = size[1], size[0]
    if image.mode.startswith("I"):  # Pillow's own conversion clips at 255
        if as_stored:
            gray = Image.fromarray(np.asarray(image, np.float32)).resize(sides, Image.Resampling.BILINEAR)
            return np.stack([np.asarray(gray)] * 3)
        image = Image.fromarray((np.asarray(image) >> ((bits or 16) - 8)).astype(np.uint8))
    values = np.asarray(_opaque(image).convert("RGB").resize(sides, Image.Resampling.BILINEAR)).transpose(2, 0, 1)
    return values.astype(np.float32) if as_stored and bits else values
