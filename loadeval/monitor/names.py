"""The series by which `loadeval watch` tells a tester about its process's exits and starts."""

UP = "loadeval_target_up"
RESTARTS = "loadeval_target_restarts_total"
