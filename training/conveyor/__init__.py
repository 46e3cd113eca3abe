"""The conveyor's detector and simulator."""
