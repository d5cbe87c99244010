"""LaTeX, Markdown and text from recorded steps."""
