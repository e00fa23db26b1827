"""`run --submit`: pushing what agents complete, and carrying each pull request to its merge."""
