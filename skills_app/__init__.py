"""What skills exist, and who may edit them."""
