"""Makes cards of a plan that workspace/plans has read."""
