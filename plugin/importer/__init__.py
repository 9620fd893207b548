"""Import transcripts into the ledger.

`pipeline` detects and parses each file, `builder` converts its events to episodes, and `recorder`
merges those with what hooks and the server have recorded.
"""
