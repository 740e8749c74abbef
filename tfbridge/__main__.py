import sys

from tfbridge._cli import main

sys.exit(main())
