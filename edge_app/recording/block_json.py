"""Blocks as JSON, for the control socket. Its client may be root, which must unpickle nothing of the service's."""

import base64
import io
from typing import Any

import numpy as np

from edge_app.core.events import Payload
from hw.scan_block import Reading, ScanBlock
from hw.source import Block, Frame, SoundBlock

_KINDS: dict[str, Any] = {kind.__name__: kind for kind in (SoundBlock, Frame, ScanBlock)}


def to_json(block: Block) -> Payload:
    fields = {name: _packed(value) if isinstance(value, np.ndarray) else value for name, value in vars(block).items()}
    if isinstance(block, ScanBlock):
        fields["readings"] = [(_packed(volts), tick) for volts, tick in block.readings]
    return {"kind": type(block).__name__, "fields": fields}


def from_json(sent: Payload) -> Block:
    fields = {name: _unpacked(value) if isinstance(value, dict) else value for name, value in sent["fields"].items()}
    if "readings" in fields:
        fields["readings"] = [Reading(_unpacked(volts), tick) for volts, tick in fields["readings"]]
    return _KINDS[sent["kind"]](**fields)


def _packed(array: Any) -> Payload:
    file = io.BytesIO()
    np.save(file, array)
    return {"npy": base64.b64encode(file.getvalue()).decode()}


def _unpacked(packed: Payload) -> Any:
    return np.load(io.BytesIO(base64.b64decode(packed["npy"])), allow_pickle=False)
