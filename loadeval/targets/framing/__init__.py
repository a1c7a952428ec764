"""Cuts the bytes of a reply into documents, and says when the turn is over."""
