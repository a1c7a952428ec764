"""Samples from psutil, NVML, Prometheus endpoints and commands."""
