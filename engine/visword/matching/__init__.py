"""Two pictures alone: correspondences, fitting, evidence, pixels and the verdict."""
