"""Data sets, simulators, networks, fitting, evaluation and reports."""

import os

# TensorFlow, Keras and the model hub's client read these when first imported.
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ["KERAS_BACKEND"] = "tensorflow"
