"""What the applications that use a camera share."""
