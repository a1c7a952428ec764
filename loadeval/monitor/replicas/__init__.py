"""Sorts the series of cAdvisor, Kubernetes and Prometheus into replicas, and follows each."""
