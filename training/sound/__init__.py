"""What the sound applications share: labels, splits, noise, augmentation and scoring."""
