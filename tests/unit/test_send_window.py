"""How many bytes may be on their way to the broker at once."""

import pytest

from edge_app.service.outputs.mqtt.send_window import MAX_BYTES, MIN_BYTES, Window


def test_the_window_follows_the_link_and_not_its_length():
    def settled(window, bytes_per_s, base_s):
        for _ in range(30):
            window.confirmed(window.size_bytes, base_s + window.size_bytes / bytes_per_s)
        return window.size_bytes

    window = Window()
    window.confirmed(0, 0.6)
    assert settled(window, 1e6, 0.6) == MAX_BYTES
    assert settled(window, 32_000, 0.6) == pytest.approx(9600, rel=0.01)
    assert settled(window, 1200, 0.6) == MIN_BYTES
