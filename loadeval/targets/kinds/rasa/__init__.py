"""`kind: rasa`: conversations through the REST channel, and single texts through /model/parse."""
