"""A row's gates, as evidence and for the console."""

import io
import math
from typing import NamedTuple

import cv2
import numpy as np

from edge_app.apps.rivets.gates import Curves
from edge_app.core.payloads import JsonObject
from hw.scan_block import GATES

_WIDTH_PX = 704
_HEIGHT_PX = 280


class RowTrace(NamedTuple):
    """A row's gate curves, which are saved as a table and a plot, or drawn in the console."""

    curves: Curves

    def files(self, with_sound: bool) -> dict[str, bytes]:
        """The table is a scan that `replay` and `train` read."""
        table = io.BytesIO()
        header = ",".join(f"gate_{number} (V)" for number in range(1, GATES + 1))
        np.savetxt(table, self.curves, "%.7g", ",", header=header, comments="")
        return {".csv": table.getvalue(), ".png": self._plot()}

    def render(self) -> JsonObject:
        is_whole = np.isfinite(self.curves).all(axis=1)
        rises = self.curves - np.median(self.curves[is_whole], axis=0) if is_whole.any() else self.curves
        peak = np.abs(rises[is_whole]).max(initial=0)
        per_mille = np.rint(1000 * rises / (peak or 1))
        curves = np.where(np.isfinite(per_mille), per_mille, np.nan).T.tolist()
        return {"kind": "scan", "gates": [[None if math.isnan(y) else y for y in gate] for gate in curves]}

    def _plot(self) -> bytes:
        picture = np.full((_HEIGHT_PX, _WIDTH_PX, 3), 255, np.uint8)
        whole = np.flatnonzero(np.isfinite(self.curves[:, 0]))
        if len(whole):
            rises = self.curves[whole] - np.median(self.curves[whole], axis=0)
            ys = np.interp(rises, (rises.min(), rises.max() + 1e-12), (_HEIGHT_PX - 8, 24))
            colours = cv2.applyColorMap(np.linspace(0, 230, GATES).astype(np.uint8), cv2.COLORMAP_VIRIDIS)
            for gate, colour in zip(ys.T, colours.reshape(-1, 3).tolist(), strict=True):
                points = np.column_stack((whole * _WIDTH_PX / len(self.curves), gate)).astype(np.int32)
                cv2.polylines(picture, [points], False, colour, 1, cv2.LINE_AA)
        caption = f"{len(whole)} readings; each gate less its median, the earliest darkest"
        cv2.putText(picture, caption, (6, 15), cv2.FONT_HERSHEY_SIMPLEX, 0.45, (0, 0, 0), 1, cv2.LINE_AA)
        return cv2.imencode(".png", picture)[1].tobytes()
