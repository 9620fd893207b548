"""The trained selector's prompt, tool call parser and reranker."""
