"""Two objects that each have a graph and a Saver. Nothing here is drawn by TensorFlow."""

import numpy as np
import tensorflow as tf


class Member:
    def __init__(self, start):
        self.graph = tf.Graph()
        with self.graph.as_default():
            self.x = tf.placeholder(tf.float32, [None, 2])
            self.other = tf.placeholder(tf.float32, [None, 2])
            hidden = self.x
            for depth in range(2):
                initializer = tf.constant_initializer(start)
                hidden = tf.layers.dense(
                    hidden, 2, kernel_initializer=initializer, name=f"d{depth}"
                )
            self.loss = tf.reduce_mean(tf.sin(hidden))
            # The loss does not need this layer, but the train op waits for its update.
            self.normal = tf.layers.batch_normalization(
                self.other, momentum=0.5, training=True, name="norm"
            )
            self.probe = tf.layers.batch_normalization(self.x, name="norm", reuse=True)
            with tf.control_dependencies(tf.get_collection(tf.GraphKeys.UPDATE_OPS)):
                self.train_op = tf.train.GradientDescentOptimizer(0.5).minimize(self.loss)
            self.saver = tf.train.Saver()
            self.session = self.make_session()
            self.session.run(tf.global_variables_initializer())

    def make_session(self):
        return tf.Session(config=tf.ConfigProto())

    def train(self, batch):
        self.session.run(self.train_op, {self.x: batch, self.other: batch + 3})

    def show(self, batch):
        loss, probe = self.session.run([self.loss, self.probe], {self.x: batch})
        print(loss)
        print(probe[0, 0])


batch = np.random.RandomState(0).rand(4, 2)
first, second = Member(0.5), Member(1)
first.train(batch)
second.train(batch)
first.saver.save(first.session, "saved/first")
first.train(batch)
second.train(batch)
first.saver.restore(first.session, "saved/first")
first.show(batch)
second.show(batch)
