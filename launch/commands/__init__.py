"""What each command does. The command line imports one of these only when it is called."""
