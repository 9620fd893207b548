"""Storage of releases, lineages, skill versions, rewrite attempts and selectors."""
