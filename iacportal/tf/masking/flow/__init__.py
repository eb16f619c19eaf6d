"""Following a configuration's references, to tell where each value comes from."""
