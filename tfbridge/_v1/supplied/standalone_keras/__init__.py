"""What `import keras` meant beside TensorFlow 1.x: Keras 2.2.4, with 2.3's spellings too.

It lies over `tf.keras`, on 1.15 as well, and holds only what differs from that.
"""

from tfbridge._v1.supplied.standalone_keras.models import Model, Sequential

__all__ = ["Model", "Sequential"]
