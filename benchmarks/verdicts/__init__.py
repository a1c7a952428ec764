"""How often the verdict is right, on simulated systems that are known to be healthy or broken."""
