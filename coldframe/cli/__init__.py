"""The `coldframe` command, one module per subcommand."""
