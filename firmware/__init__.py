"""What gets flashed: the bundle format, its signature and its place on the device."""
