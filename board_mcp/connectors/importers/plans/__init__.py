"""Plans in Markdown: spec-kit, OpenSpec, Kiro and plain checklists."""
