"""`kind: process` and `kind: python`: engines that the tester starts."""
