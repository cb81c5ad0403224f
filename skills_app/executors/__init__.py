"""One module or folder for each way of running a skill, behind one small interface."""
