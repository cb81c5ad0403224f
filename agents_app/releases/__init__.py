"""What is served: creating and switching skills, publishing, rollouts, the gate and the guard."""
