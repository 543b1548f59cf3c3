"""Named parametric families."""
