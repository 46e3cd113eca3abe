"""Input, commands and time in; events and output levels out. Nothing here reads a clock or does I/O."""
