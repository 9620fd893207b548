import json
import random
import subprocess

import pytest
from containers import TEST_IMAGE, needs_docker

from skillcull.sandboxes.agents.factory import create_agent
from skillcull.sandboxes.backends.docker.dockerfile import rewrite_dockerfile
from skillcull.sandboxes.errors import EngineError
from skillcull.sandboxes.runners.harbor import run_task

DOCKERFILE = f"""\
# syntax=docker/dockerfile:1
FROM --platform=$BUILDPLATFORM {TEST_IMAGE}
ARG TARGETOS
WORKDIR /app
COPY --link . .
COPY skills /root/.claude/skills
RUN --mount=type=cache,target=/cache --mount=source=data/input,target=input <<EOF
# FROM is not an instruction here.

echo "$TARGETOS $(cat input)" > script
EOF
RUN --network=none cat <<-'ONE' > quoted && \\
    cat <<TWO >> quoted
\t$TARGETOS
\tONE
$TARGETOS
TWO
RUN <<EOF
#!/bin/awk -f
BEGIN {{ print "awk" > "shebang" }}
EOF
USER nobody
COPY --chmod=750 --chown=nobody <<EOF /app/new/file
$TARGETOS $(id) "\\$TARGETOS"
EOF
COPY --chmod=604 data/* copied/
"""


@needs_docker
def test_buildkit_syntax_builds(engine, create_task):
    files = {
        "task.toml": "",
        "environment/Dockerfile": DOCKERFILE,
        "environment/.dockerignore": "ignored\n",
        "environment/ignored": "",
        "environment/input": "original\n",
        "environment/data/input": "mounted\n",
    }
    command = (
        "cat script input quoted shebang new/file; stat -c '%a %U' new/file copied/input; "
        "id -un; echo $(ls -A)"
    )
    run = run_task(engine, create_task(files=files), create_agent(command=command), {})
    assert run.output.splitlines() == [
        "linux mounted",
        "original",
        "$TARGETOS",
        "linux",
        "awk",
        'linux $(id) "$TARGETOS"',
        "750 nobody",
        "604 root",
        "nobody",
        ".dockerignore Dockerfile copied data input new quoted script shebang skills",
    ], run.detail


@pytest.mark.parametrize(
    "line",
    [
        "RUN echo '<<EOF' \"a <<B\" $((1 << 2))",
        "RUN cat <<<text",
        'RUN ["sh", "-c", "cat <<EOF"]',
        "# RUN <<EOF",
        "COPY --from=0 --chown=1 a b",
    ],
)
def test_classic_syntax_is_unchanged(line):
    assert rewrite_dockerfile(f"FROM a\n{line}\n", "amd64") is None


def test_unterminated_heredoc_raises():
    with pytest.raises(EngineError, match="<<EOF is not terminated"):
        rewrite_dockerfile("FROM a\nRUN <<EOF\ntrue\n", "amd64")


@pytest.mark.parametrize("seed", range(10))
def test_quoted_heredoc_content_round_trips(seed, tmp_path):
    body = "".join(random.Random(seed).choices("a #\\'\"$`\n\té<", k=1000 * seed)) + "\n"
    text = rewrite_dockerfile(f"FROM a\nCOPY <<'EOF' out/file\n{body}EOF\n", "amd64")
    assert not any(line.lstrip().startswith("#") for line in text.splitlines())
    command = json.loads(text.replace("\\\n", "").splitlines()[1].removeprefix("RUN "))
    command[2] = command[2].replace("/tmp/.skillcull-build", "staging")
    subprocess.run(command, cwd=tmp_path, check=True)
    assert (tmp_path / "out/file").read_text() == body
