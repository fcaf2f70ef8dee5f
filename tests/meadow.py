"""Generated footage for the trackers: the nest scene's bird, wherever a test puts it."""

import cv2
import numpy as np

from wild.demo.scene import NestScene, _draw_bird, _Pose
from wild_shared.video.writer import video_writer

SIZE = (320, 214)
RESNET = "timm/resnet18.a1_in1k"
"""A backbone that keeps RFCFT quick."""
_GROUND = NestScene([("away", 1)], SIZE, calm=True)


def scene(places, radius=18):
    """Pictures and true boxes. A place is x, y and perhaps a radius, or None while the bird is away."""
    pictures, truths = [], []
    for number, place in enumerate(places):
        picture, box = _GROUND.picture(number / 10), [np.nan] * 4
        if place:
            x, y, size = (*place, radius)[:3]
            before = picture.copy()
            _draw_bird(picture, _Pose(x, y, 1, None), size)
            box = cv2.boundingRect((abs(picture.astype(int) - before).max(axis=2) > 25).astype(np.uint8))
        pictures.append(picture)
        truths.append(box)
    return pictures, np.array(truths, float)


def walk(count, start=(60, 60), end=(240, 90)):
    return [tuple(place) for place in np.linspace(start, end, count)]


def film(path, places):
    """Returns the true boxes."""
    pictures, truths = scene(places)
    with video_writer(path, SIZE, 10, {"preset": "veryfast", "crf": "18", "g": "10"}) as write:
        for number, picture in enumerate(pictures):
            write(picture, number / 10)
    return truths
