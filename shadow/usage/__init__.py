"""What skills cost and how they are used: the facts that need no verdict."""
