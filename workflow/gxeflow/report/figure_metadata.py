"""The entries of figures.json, which the figures' job writes and the page reads."""

from typing import TypedDict


class FigureMetadata(TypedDict):
    name: str
    section: str
    title: str
    size: tuple[int, int]  # in pixels
    finding: str
    caption: str
    warning: str


class EmbeddedFigure(FigureMetadata):
    png: str  # in base64
    file: str  # the PDF's path, relative to the page; empty if there is none
