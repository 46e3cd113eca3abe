"""The subcommands of `edgewarden`."""
