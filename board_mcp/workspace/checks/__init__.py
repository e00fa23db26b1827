"""What the gate knows of languages and their tools: which checks a project has, and how they run and report."""
