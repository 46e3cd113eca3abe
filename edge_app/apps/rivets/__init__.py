"""Pulsed eddy-current scans: from readings to rivets, and from their scores to a plate's record."""
