"""Go modules and Cargo packages."""

import os
import posixpath
import re
import shutil
import subprocess
from pathlib import Path

from skillcull.sandboxes.tasks.history.git_tree import get_field
from skillcull.sandboxes.tasks.history.toolchains.base import (
    BuildSteps,
    LocalEnvironment,
    Toolchain,
)

_CARGO_TARGET_DIRECTORIES = {
    "bin": "src/bin",
    "test": "tests",
    "bench": "benches",
    "example": "examples",
}


class GoToolchain(Toolchain):
    name = "Go"
    manifest_names = ("go.mod", "go.work")
    extensions = (".go",)

    def list_test_commands(self) -> list[str]:
        if "go.work" in self.tree.paths:
            return ["go test $(go list -m -f '{{.Path}}/...')"]
        return ["go test ./..."]

    def plan_build(self, test_command: str) -> BuildSteps:
        return BuildSteps(
            "golang:1",
            [
                "ENV GOCACHE=/opt/go-cache GOTOOLCHAIN=auto",
                "COPY manifests/ /tmp/manifests/",
                "RUN cd /tmp/manifests && go mod download && go build testing "
                "&& rm -rf /tmp/manifests",
            ],
            # This fetches the start commit's own versions, and fills the build cache.
            ["RUN go vet ./... >/dev/null 2>&1; go build ./... || true", "ENV GOPROXY=off"],
            self.read_files(self.find_paths("go.mod", "go.sum", "go.work", "go.work.sum")),
        )

    def find_local_environment(self) -> LocalEnvironment:
        variables = {"GOCACHE": "$TMPDIR/go-build", "GOPROXY": "off"}
        if not (program := shutil.which("go")):
            return LocalEnvironment()
        output = subprocess.run(
            [program, "env", "GOROOT", "GOMODCACHE"], cwd="/", capture_output=True
        ).stdout
        directories = dict(
            zip(("GOROOT", "GOMODCACHE"), os.fsdecode(output).splitlines(), strict=False)
        )
        module = re.search(r'^module\s+"?([^\s"]+)', self.tree.read_text("go.mod"), re.MULTILINE)
        hidden_paths = []
        if module and (cache := directories.get("GOMODCACHE")):
            escaped_name = re.sub("[A-Z]", lambda match: f"!{match[0].lower()}", module[1])
            released_path = Path(f"{cache}/{escaped_name}")
            hidden_paths = [
                *released_path.parent.glob(f"{released_path.name}@*"),
                Path(f"{cache}/cache/download/{escaped_name}/@v"),
            ]
        return LocalEnvironment(
            variables | directories, list(map(Path, directories.values())), hidden_paths
        )


class RustToolchain(Toolchain):
    name = "Rust"
    manifest_names = ("Cargo.toml",)
    extensions = (".rs",)

    def list_test_commands(self) -> list[str]:
        return ["cargo test --workspace --no-fail-fast"]

    def plan_build(self, test_command: str) -> BuildSteps:
        names = ("Cargo.toml", "Cargo.lock", "rust-toolchain", "rust-toolchain.toml")
        manifests = self.read_files(self.find_paths(*names))
        for manifest in self.find_paths("Cargo.toml"):
            manifests |= dict.fromkeys(self._list_target_paths(manifest), b"fn main() {}\n")
        return BuildSteps(
            "rust:1",
            [
                "ENV CARGO_TARGET_DIR=/opt/cargo-target",
                "COPY manifests/ /tmp/manifests/",
                "RUN cd /tmp/manifests && cargo fetch && (cargo test --workspace --no-run || true) "
                "&& rm -rf /tmp/manifests",
            ],
            [
                # Cargo would take the compiled stubs for current if the sources were older.
                "RUN find . -name '*.rs' -exec touch {} + && (cargo fetch || true)",
                "ENV CARGO_NET_OFFLINE=true",
            ],
            manifests,
        )

    def find_local_environment(self) -> LocalEnvironment:
        homes = {
            variable: Path(os.environ.get(variable) or Path.home() / name)
            for variable, name in (("CARGO_HOME", ".cargo"), ("RUSTUP_HOME", ".rustup"))
        }
        variables = {variable: str(path) for variable, path in homes.items()}
        variables |= {"CARGO_NET_OFFLINE": "true", "CARGO_TARGET_DIR": "$TMPDIR/cargo-target"}
        name = get_field(self.tree.read_toml("Cargo.toml"), "package", "name")
        cargo_home = homes["CARGO_HOME"]
        hidden_paths = [cargo_home / "credentials.toml", cargo_home / "credentials"]
        if isinstance(name, str) and re.fullmatch(r"[\w-]+", name):
            hidden_paths += cargo_home.glob(f"registry/*/*/{name}-[0-9]*")
        return LocalEnvironment(variables, list(homes.values()), hidden_paths)

    def _list_target_paths(self, manifest_path: str) -> list[str]:
        """Return the source files without which Cargo rejects the manifest."""
        manifest = self.tree.read_toml(manifest_path)
        paths = [get_field(manifest, "lib", "path"), get_field(manifest, "package", "build")]
        paths += ["src/lib.rs", "src/main.rs"]
        for kind, directory in _CARGO_TARGET_DIRECTORIES.items():
            targets = manifest.get(kind)
            for target in targets if isinstance(targets, list) else ():
                stem = f"{directory}/{get_field(target, 'name')}"
                paths += [get_field(target, "path"), f"{stem}.rs", f"{stem}/main.rs"]
        parent = posixpath.dirname(manifest_path)
        full_paths = (posixpath.normpath(posixpath.join(parent, str(path))) for path in paths)
        return [path for path in full_paths if path in self.tree.paths]
