"""Harness modules are loaded by name, so the type checker cannot match them to their protocols."""

import inspect

import pytest

from skillcull.plugin.harnesses import protocols, registry


def assert_implements(module, protocol):
    for name in protocol.__annotations__:
        assert hasattr(module, name), name
    for name, method in inspect.getmembers(protocol, inspect.isfunction):
        if not name.startswith("_"):
            expected = list(inspect.signature(method).parameters)[1:]
            assert list(inspect.signature(getattr(module, name)).parameters) == expected, name


@pytest.mark.parametrize("harness", registry.HARNESS_TITLES)
def test_harness_modules_implement_the_protocols(harness):
    assert_implements(registry.load_hooks_adapter(harness), protocols.HooksAdapter)
    assert_implements(registry.load_settings_adapter(harness), protocols.SettingsAdapter)
    if harness != "cursor":
        assert_implements(registry.load_access_adapter(harness), protocols.AccessAdapter)
