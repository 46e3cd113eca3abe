"""An example of an Edgewarden application: it listens to a pump."""
