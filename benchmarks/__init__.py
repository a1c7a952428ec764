"""Times loadeval beside other tools. See README.md."""
