"""One module per way of running a skill, behind one small interface."""
