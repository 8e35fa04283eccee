import sys

from mapkit._cli import main

sys.exit(main())
