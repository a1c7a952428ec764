"""One file per protocol, all behind `base.Target`."""
