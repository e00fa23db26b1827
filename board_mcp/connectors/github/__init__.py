"""GitHub's REST API: pull requests, checks and deployments."""
