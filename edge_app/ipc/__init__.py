"""What passes between the two processes, and between a command on the board and a running device."""
