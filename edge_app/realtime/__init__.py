"""The real-time process: it reads sensors, decides and sets pins, and waits for nothing else."""
