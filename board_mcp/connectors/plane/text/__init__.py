"""Between Markdown and the HTML of Plane's editor."""
