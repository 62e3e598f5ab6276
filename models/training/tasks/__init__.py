"""One module for each kind of model: its examples, loss, validation and live form."""
