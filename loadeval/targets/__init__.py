"""One module per protocol, all behind `base.Target`."""
