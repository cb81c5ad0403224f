"""The commands of `agent-skills`, in the folder where Django looks for them."""
