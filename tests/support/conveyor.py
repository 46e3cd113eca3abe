"""A conveyor application with no model, and plain pictures of a belt."""

import cv2
import numpy as np

from edge_app.apps.conveyor.application import Conveyor

FRONT_END = {
    "input_px": (256, 192),
    "stride": 16,
    "anchors_px": [(20, 20), (35, 35), (50, 50)],
    "frame_px": (792, 592),
    "taught_boxes": [(0.4, 0.4, 0.52, 0.5)],  # 325 mm
}
CONVEYOR = Conveyor(FRONT_END)
BELT = cv2.resize(np.random.default_rng(0).integers(70, size=(74, 400, 1), dtype=np.uint8).repeat(3, 2), (3200, 592))


def belt(travelled_px, box=None):
    """Far plainer than the simulator, so that seconds of training will do. The lump is a pale slab."""
    image = np.roll(BELT, travelled_px, axis=1)[:, :792].copy()
    return image if box is None else cv2.rectangle(image, box[:2], box[2:], (150, 160, 170), cv2.FILLED)
