"""Data sets, simulators, networks, fitting, evaluation and reports."""

import os

# TensorFlow and Keras read these when first imported.
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ["KERAS_BACKEND"] = "tensorflow"
