"""Labelled cases as a workload: sending them, judging each reply, and the figures."""
