"""Find the same object, cover, painting or place among millions of images."""
