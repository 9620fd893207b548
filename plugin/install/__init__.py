"""Install into harnesses, enforce releases, uninstall, and diagnose an installation."""
