"""`tf.contrib.layers`, built from plain ops so that it needs no Keras."""

from __future__ import annotations

from tfbridge._v1.supplied.contrib.layers._batch_norm import batch_norm
from tfbridge._v1.supplied.contrib.layers._chains import repeat, stack
from tfbridge._v1.supplied.contrib.layers._convolutions import conv1d, conv2d, conv3d, convolution, convolution1d, convolution2d, convolution3d, conv2d_transpose, conv3d_transpose, convolution2d_transpose, convolution3d_transpose, separable_conv2d, separable_convolution2d
from tfbridge._v1.supplied.contrib.layers._dense import bias_add, embed_sequence, fully_connected, linear, relu, relu6, elu
from tfbridge._v1.supplied.contrib.layers._example_norms import group_norm, instance_norm, layer_norm
from tfbridge._v1.supplied.contrib.layers._initializers import variance_scaling_initializer, xavier_initializer, xavier_initializer_conv2d
from tfbridge._v1.supplied.contrib.layers._optimize_loss import OPTIMIZER_CLS_NAMES, OPTIMIZER_SUMMARIES, optimize_loss
from tfbridge._v1.supplied.contrib.layers._regularizers import apply_regularization, l1_l2_regularizer, l1_regularizer, l2_regularizer, sum_regularizer
from tfbridge._v1.supplied.contrib.layers._stateless import avg_pool2d, avg_pool3d, max_pool2d, max_pool3d, pool, flatten, dropout, one_hot_encoding, softmax, unit_norm, maxout, dense_to_sparse
from tfbridge._v1.supplied.contrib.layers._summaries import summarize_activation, summarize_activations, summarize_biases, summarize_collection, summarize_tensor, summarize_tensors, summarize_variables, summarize_weights

__all__ = ['OPTIMIZER_CLS_NAMES', 'OPTIMIZER_SUMMARIES', 'apply_regularization', 'avg_pool2d', 'avg_pool3d', 'batch_norm', 'bias_add', 'conv1d', 'conv2d', 'conv2d_transpose', 'conv3d', 'conv3d_transpose', 'convolution', 'convolution1d', 'convolution2d', 'convolution2d_transpose', 'convolution3d', 'convolution3d_transpose', 'dense_to_sparse', 'dropout', 'elu', 'embed_sequence', 'flatten', 'fully_connected', 'group_norm', 'instance_norm', 'l1_l2_regularizer', 'l1_regularizer', 'l2_regularizer', 'layer_norm', 'linear', 'max_pool2d', 'max_pool3d', 'maxout', 'one_hot_encoding', 'optimize_loss', 'pool', 'relu', 'relu6', 'repeat', 'separable_conv2d', 'separable_convolution2d', 'softmax', 'stack', 'sum_regularizer', 'summarize_activation', 'summarize_activations', 'summarize_biases', 'summarize_collection', 'summarize_tensor', 'summarize_tensors', 'summarize_variables', 'summarize_weights', 'unit_norm', 'variance_scaling_initializer', 'xavier_initializer', 'xavier_initializer_conv2d']
