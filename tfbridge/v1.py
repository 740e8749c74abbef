"""TensorFlow 1.15's namespace on any supported version: `import tfbridge.v1 as tf`.

On TensorFlow 2 this import switches the process to graph mode and 1.x behaviour.
"""

import sys
from typing import TYPE_CHECKING, Any

from tfbridge._v1.overlay import activate

if TYPE_CHECKING:

    def __getattr__(name: str) -> Any: ...


sys.modules[__name__] = activate()
