"""What the applications that listen share."""
