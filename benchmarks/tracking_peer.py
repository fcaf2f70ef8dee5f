"""OpenCV's CSRT on frames from standard input. It runs in an environment of its own, with OpenCV's contrib build.

Input: a line of JSON with the first box and the shape, then BGR frames. Output: JSON of the boxes and the seconds.
"""

import json
import sys
import time

import cv2
import numpy as np

if __name__ == "__main__":
    header = json.loads(sys.stdin.buffer.readline())
    tracker, boxes, seconds = cv2.TrackerCSRT.create(), [], 0.0
    frames = np.frombuffer(sys.stdin.buffer.read(), np.uint8).reshape(-1, *header["shape"])
    for frame in frames:
        started = time.perf_counter()
        if boxes:
            found, box = tracker.update(frame)
            boxes.append(box if found else boxes[-1])
        else:
            tracker.init(frame, header["box"])
            boxes.append(header["box"])
        seconds += time.perf_counter() - started
    print(json.dumps({"boxes": boxes, "seconds": seconds}))
