"""Device configs that several tests share."""

from edge_app.config.device import DeviceConfig

DEVICE = DeviceConfig(
    device="unit2",
    state_dir="state",
    trusted_keys=[],
    monitor=[{"name": name, "source": "alsa:card"} for name in ("roof-1", "roof-2", "rear")],
)
