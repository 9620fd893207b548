"""Present a canary's result as sentences, Markdown, JUnit XML and an HTML page."""
