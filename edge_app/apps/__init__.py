"""The applications, each in its own folder, and what those with the same kind of sensor share."""
