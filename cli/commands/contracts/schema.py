"""`skillcull schema`."""

import json


def print_schema() -> None:
    """Print the JSON Schema of contract.yaml."""
    from skillcull.contracts.model import Contract

    print(json.dumps(Contract.model_json_schema(), indent=2))
