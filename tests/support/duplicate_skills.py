"""Short skills as people write them: three families of duplicates, and near misses."""

FAMILIES = [
    ["commit", "commit-messages", "git-commit-helper"],
    ["debug", "debugging-guide", "systematic-debugging"],
    ["tdd", "tdd-workflow", "test-driven-development"],
]
_DEPLOY_BODY = (
    "## Build\nBuild the container image and push it to the {0} registry.\n"
    "## Release\nDeploy the service with the {0} CLI, and wait for the health check.\n"
    "## Rollback\nRedeploy the previous image on {0}."
)
SKILLS = {
    "tdd": (
        "Red, green, refactor. Use when adding a feature or fixing a bug test-first.",
        "Test-driven development: write one failing test and run it. Write the least code that"
        " passes. Refactor while the tests are green.",
    ),
    "tdd-workflow": (
        "Enforces test-driven development with high coverage for new features.",
        "## Cycle\nStart with a failing test, implement until it is green, then refactor.\n"
        "## Coverage thresholds\nKeep coverage above 80%.",
    ),
    "test-driven-development": (
        "Use before writing implementation code for any feature or bugfix.",
        "## The rule\nTDD means no production code without a failing test. Watch the test fail,"
        " make it green, and refactor.\n## Mocking\nPrefer real objects to mocks.",
    ),
    "commit": (
        "Create a git commit from the staged changes.",
        "Run git diff. Write a short imperative subject, and a message body that says why.",
    ),
    "commit-messages": (
        "Write commit messages in the Conventional Commits format.",
        "Read the staged git diff. The subject is type(scope): summary. Mark breaking changes.",
    ),
    "git-commit-helper": (
        "Generate commit messages by analyzing git diffs.",
        "## Staging\nInspect the staged changes.\n## Message\nUse a conventional subject line.",
    ),
    "debug": (
        "Find the cause of a bug or an error before changing code.",
        "Reproduce the bug, read the stack trace, isolate the root cause, then fix it.",
    ),
    "debugging-guide": (
        "Debugging techniques for errors, crashes and unexpected behavior.",
        "## Reproduce\nReproduce the error reliably.\n## Bisecting\nBisect to the root cause of"
        " the bug, and verify the fix.",
    ),
    "systematic-debugging": (
        "Use on any bug or test failure, before proposing a fix.",
        "Investigate the root cause first. Reproduce the failure, form a hypothesis and test it.",
    ),
    "aws-deploy": ("Deploy a containerized service to AWS.", _DEPLOY_BODY.format("AWS")),
    "azure-deploy": ("Deploy a containerized service to Azure.", _DEPLOY_BODY.format("Azure")),
    "django-tdd": (
        "Test-driven development for Django with pytest-django and factories.",
        "Write a failing Django test for the model or view. Use Django's client and factories."
        " Make it green, and refactor the Django app.",
    ),
    "pdf-to-markdown": (
        "Convert PDF documents to Markdown.",
        "Convert the PDF document with pandoc, and check the tables of the Markdown file.",
    ),
    "markdown-to-pdf": (
        "Convert Markdown documents to PDF.",
        "Convert the Markdown document with pandoc, and check the tables of the PDF file.",
    ),
    "create-spec": (
        "Create a specification file for a feature.",
        "List the requirements and acceptance criteria in the specification file.",
    ),
    "update-spec": (
        "Update a specification file for a feature.",
        "Update the requirements and acceptance criteria in the specification file.",
    ),
    "undo-commit": (
        "Undo or revert the last git commit.",
        "Use git reset to undo a local commit, and git revert to undo a pushed one.",
    ),
}
