"""One module for each model, named in the config."""
