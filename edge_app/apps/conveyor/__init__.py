"""The coal conveyor: oversized lumps and blockages, from a camera."""
