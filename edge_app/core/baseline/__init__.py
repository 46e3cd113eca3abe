"""What one sensor has learnt as normal, and how far its sound is from that now."""
