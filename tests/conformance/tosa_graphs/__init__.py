"""Small random TOSA graphs, written by Arm's serializer."""
