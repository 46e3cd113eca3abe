"""What runs on the device. Nothing here imports TensorFlow."""
