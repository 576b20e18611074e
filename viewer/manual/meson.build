# The man page and the shell completion.
