"""Users' text made safe to show, and numbers of things in words."""
