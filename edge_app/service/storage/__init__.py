"""What the device keeps in its state folder."""
