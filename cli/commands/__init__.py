"""The subcommands: their arguments, and what each one calls."""
