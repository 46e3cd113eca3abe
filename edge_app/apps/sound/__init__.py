"""What the applications that use a microphone share."""
