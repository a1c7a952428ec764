"""The accuracy of resource verdicts on real runtimes. Run `python -m benchmarks.runtimes`."""
