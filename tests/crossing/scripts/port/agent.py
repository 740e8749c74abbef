"""Q-learning in a class that holds its session, with two nets from one loop of layers."""

import numpy as np
import tensorflow as tf


class Agent:
    def __init__(self, sess, features, actions, rate=0.01):
        self.sess, self.features, self.actions, self.rate = sess, features, actions, rate
        self._build_net()
        t_params = tf.get_collection(tf.GraphKeys.GLOBAL_VARIABLES, scope="target_net")
        e_params = tf.get_collection(tf.GraphKeys.GLOBAL_VARIABLES, scope="eval_net")
        self.replace_op = [tf.assign(t, e) for t, e in zip(t_params, e_params)]
        self.sess.run(tf.global_variables_initializer())

    def _build_net(self):
        self.s = tf.placeholder(tf.float32, [None, self.features], name="s")
        self.s_ = tf.placeholder(tf.float32, [None, self.features], name="s_")
        self.r = tf.placeholder(
            tf.float32,
            [
                None,
            ],
            name="r",
        )
        self.a = tf.placeholder(
            tf.int32,
            [
                None,
            ],
            name="a",
        )
        w_init, b_init = tf.truncated_normal_initializer(0.0, 0.3), tf.constant_initializer(0.1)

        def net(s, scope):
            with tf.variable_scope(scope):
                for units in (10, 10):
                    s = tf.layers.dense(
                        s, units, tf.nn.relu, kernel_initializer=w_init, bias_initializer=b_init
                    )
                return tf.layers.dense(s, self.actions, name="q")

        self.q_eval = net(self.s, "eval_net")
        self.q_next = net(self.s_, "target_net")
        with tf.variable_scope("q_target"):
            self.q_target = tf.stop_gradient(self.r + 0.9 * tf.reduce_max(self.q_next, axis=1))
        indices = tf.stack([tf.range(tf.shape(self.a)[0], dtype=tf.int32), self.a], axis=1)
        self.loss = tf.reduce_mean(
            tf.squared_difference(self.q_target, tf.gather_nd(self.q_eval, indices))
        )
        self._train_op = tf.train.RMSPropOptimizer(self.rate).minimize(self.loss)

    def act(self, s):
        return np.argmax(self.sess.run(self.q_eval, feed_dict={self.s: s[None]}))

    def learn(self, step, s, a, r, s_):
        if step % 3 == 0:
            self.sess.run(self.replace_op)
        _, cost = self.sess.run(
            [self._train_op, self.loss], feed_dict={self.s: s, self.a: a, self.r: r, self.s_: s_}
        )
        return cost


if __name__ == "__main__":
    sess = tf.Session()
    agent = Agent(sess, 3, 2)
    random = np.random.RandomState(1)
    for step in range(30):
        s = random.randn(8, 3)
        print(
            agent.act(s[0]), agent.learn(step, s, random.randint(2, size=8), random.rand(8), s + 1)
        )
