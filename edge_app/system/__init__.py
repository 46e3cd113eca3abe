"""What both of the device's processes need of the operating system."""
