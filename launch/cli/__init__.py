"""The command line. `main` declares the commands, and each has a module of its own."""
