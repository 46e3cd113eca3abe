"""The device's MQTT connection: what is sent when, and what the broker refuses."""
