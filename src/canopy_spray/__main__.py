from canopy_spray.cli.main import main

raise SystemExit(main())
