"""The learned embedding: one vector for a whole picture, from DINOv2-small."""
