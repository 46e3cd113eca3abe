"""What `inspect DATA` says of a data set. It reads the data as `train` does, and never loads TensorFlow."""
