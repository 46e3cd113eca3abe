"""What the applications that watch share."""
