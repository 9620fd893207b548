"""Integration with Gemini CLI."""
