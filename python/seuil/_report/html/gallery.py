"""The most confident errors, with their images. No other part of the report shows single rows."""

import io
import os
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from PIL import Image, ImageOps

from seuil._evaluation.misclassified import Mistakes
from seuil._inputs.alignment import is_pandas
from seuil._inputs.containers import read_array
from seuil._typing import Array

_THUMBNAIL_SIZE = 256


class ImageSource:
    """A picture for each test row, by position; or, from a mapping, by id."""

    def __init__(self, source: Any, name: str, rows: int) -> None:
        self._source, self._name = source.iloc if is_pandas(source) else source, name
        if isinstance(source, str | os.PathLike):
            raise TypeError(f"{name} must hold an array or a path for each test row, not one path.")
        if not isinstance(source, Mapping) and len(source) != rows:
            raise ValueError(
                f"{name} has {len(source):,} items for {rows:,} test rows. Pass one for each row, "
                "in order, or a dict by id."
            )

    def get(self, row: int, id: Any) -> Array | None:
        """Values from 0 to 1, as height by width, with or without three channels."""
        item: Any = self._source.get(id) if isinstance(self._source, Mapping) else self._source[row]
        if hasattr(item, "as_py"):
            item = item.as_py()
        if item is None:
            return None
        if isinstance(item, str | os.PathLike):
            with Image.open(item) as file:
                upright = ImageOps.exif_transpose(file)
                item = np.asarray(upright if upright.mode[0] in "IF" else upright.convert("RGB"))
        pixels: Array = read_array(item, self._name)
        if pixels.ndim == 3 and pixels.shape[0] in (1, 3) and pixels.shape[2] not in (1, 3, 4):
            pixels = np.moveaxis(pixels, 0, 2)
        if pixels.ndim == 3 and pixels.shape[2] in (1, 3, 4):
            pixels = pixels[..., 0] if pixels.shape[2] == 1 else pixels[..., :3]
        elif pixels.ndim != 2 or not pixels.size:
            raise ValueError(
                f"{self._name} has shape {pixels.shape} for row {row}. Pass a grey or RGB picture."
            )
        if pixels.dtype == np.uint8:
            pixels = pixels / 255
        pixels = np.nan_to_num(pixels.astype(float), posinf=0, neginf=0)
        low, high = float(pixels.min()), float(pixels.max())
        if low < 0 or high > 1:
            pixels = (pixels - low) / (high - low or 1)
        return np.asarray(pixels)


class GalleryCase(NamedTuple):
    name: str
    score: str
    #: A PNG file.
    png: bytes | None


class Gallery(NamedTuple):
    title: str
    cases: list[GalleryCase]
    total: int


def make_gallery(
    title: str,
    mistakes: Mistakes,
    max_cases: int,
    images: ImageSource | None,
    heatmaps: ImageSource | None,
) -> Gallery:
    selected = mistakes[:max_cases]
    cases = []
    for row, id, score in zip(
        selected.rows.tolist(), selected.ids.tolist(), selected.scores, strict=True
    ):
        name = f"id {id}" if str(id).isdigit() else str(id)
        if mistakes.ids is mistakes.rows or id is None:
            name = f"row {row}"
        image, heatmap = (source.get(row, id) if source else None for source in (images, heatmaps))
        png = None if image is None and heatmap is None else _encode_thumbnail(image, heatmap)
        cases.append(GalleryCase(name, _format_score(score), png))
    return Gallery(title, cases, len(mistakes))


def _format_score(score: float) -> str:
    return (
        f"{score:.{max(4, 2 - int(np.log10(1 - score)))}g}" if 0.99 < score < 1 else f"{score:.4g}"
    )


def _encode_thumbnail(image: Array | None, heatmap: Array | None) -> bytes:
    """A fresh thumbnail, so that no metadata of the original reaches the report."""

    def to_image(values: Array) -> Image.Image:
        return Image.fromarray((values * 255).round().astype(np.uint8))

    base = ImageOps.contain(
        to_image(np.zeros_like(heatmap) if image is None else image),
        (_THUMBNAIL_SIZE, _THUMBNAIL_SIZE),
    )
    if heatmap is not None:
        strength = (
            to_image(heatmap / (heatmap.max() or 1))
            .convert("L")
            .resize(base.size, Image.Resampling.BILINEAR)
        )
        colors = to_image(colormaps["inferno"](np.asarray(strength))[..., :3])
        base = Image.composite(
            colors, base.convert("RGB"), strength.point(lambda level: int(level * 0.6))
        )
    content = io.BytesIO()
    base.save(content, "png")
    return content.getvalue()
