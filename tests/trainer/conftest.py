import pytest


@pytest.fixture(autouse=True)
def configure_offline_training(monkeypatch):
    for name in ("TRL_EXPERIMENTAL_SILENCE", "HF_HUB_OFFLINE", "OMP_NUM_THREADS"):
        monkeypatch.setenv(name, "1")
