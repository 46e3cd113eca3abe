"""The ways by which events and states leave the device."""
