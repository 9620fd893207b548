from skillcull.plugin.hooks.main import main

main()
