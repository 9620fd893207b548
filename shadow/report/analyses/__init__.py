"""The report's sections and charts. All of them are observational: none gives a verdict."""
