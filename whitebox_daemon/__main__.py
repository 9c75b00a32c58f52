import sys

from whitebox_daemon.cli import main

sys.exit(main())
