"""The `pipeline` command, with one module for each subcommand."""
