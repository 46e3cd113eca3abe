"""What the applications that listen share: labels, splits, noise, augmentation and scoring."""
