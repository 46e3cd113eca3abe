"""With $CLOCK_OFFSET naming a file of one double, adds its seconds to the wall clock, as they change."""

import mmap
import os
import struct
import time

if path := os.environ.get("CLOCK_OFFSET"):
    _offset = mmap.mmap(os.open(path, os.O_RDWR), 8)
    _true_time = time.time
    time.time = lambda: _true_time() + struct.unpack("d", _offset)[0]
