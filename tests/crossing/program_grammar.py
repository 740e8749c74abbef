"""Small 1.x programs from a seeded grammar. Each prints the same at every run on 1.15.

Each list has its everyday forms first. The rest are those that can tell a loop from a session.
"""

import random
import textwrap

# A module is given only the helpers that its program calls, so that no other can keep the session.
PARTS = {
    "seed_everything": "def seed_everything(n):\n    tf.set_random_seed(n)",
    "fix_draws": "from tensorflow import set_random_seed as fix\ndef fix_draws():\n    fix(5)",
    "weight": "def weight(shape):\n    start = tf.truncated_normal(shapeSEED)\n"
    "    return tf.Variable(start)",
    "copy_of": "def copy_of(value):\n    return tf.Variable(value, trainable=False)",
    "noise": "def noise():\n    return tf.random_normal([2]SEED)",
    "show": "def show(session, value):\n    print(session.run(value))",
    "overwrite": "def overwrite(session, variable):\n    variable.load([7., 8.], session)",
    "peek": "def peek(value):\n    print(tf.get_default_session().run(value))",
    "count_runs": "def count_runs():\n    usual = tf.Session.run\n"
    "    tf.Session.run = lambda *a, **k: (print('run'), usual(*a, **k))[1]",
    "Store": "class Store:\n    def save(self, session):\n        print(session._closed)",
    "Lazy": "class Lazy:\n    @property\n    def sample(self):\n"
    "        return tf.random_uniform([2]SEED)",
    "fresh": "def fresh(value):\n    with tf.Session() as other:\n"
    "        other.run(tf.global_variables_initializer())\n        print(other.run(value))",
}
SEEDS = [
    "tf.set_random_seed(1)",
    "helpers.seed_everything(2)",
    "helpers.fix_draws()",
    "tf.get_default_graph().seed = 3",
    "tf.compat.v1.random.set_random_seed(4)",
]
WEIGHTS = [
    "w = tf.Variable([1., 2.], name='w')",
    "w = tf.get_variable('w', initializer=np.float32([3, 1]))",
    "w = tf.Variable(tf.random_normal([2]SEED), name='w')",
    "w = tf.get_variable('w', [2], initializer=tf.random_uniform_initializer(0, 1SEED))",
    "w = tf.Variable(tf.random_normal([2]SEED), name='w', use_resource=True)",
]
# Each is a further part of the graph, and what can be done with it in the session.
EVERYDAY_PARTS = [
    ("b = helpers.weight([2])", "print(sess.run(b))"),
    ("draw = tf.random_normal([2]SEED)", "print(sess.run(draw))"),
    ("dropped = tf.nn.dropout(w, 0.5SEED)", "print(sess.run(dropped))"),
    ("mean, update = tf.metrics.mean(w)", "sess.run(tf.local_variables_initializer())\n"
     "print(sess.run(update))"),
    ("numbers = tf.data.Dataset.range(5).make_initializable_iterator()\nn = numbers.get_next()",
     "sess.run(numbers.initializer)\nprint(sess.run(n), sess.run(n))"),
    ("average = tf.train.ExponentialMovingAverage(0.5)\nfollow = average.apply([w])  # FOLLOWS",
     "sess.run(follow)\nprint(sess.run(average.average(w)))"),
]  # fmt: skip
AWKWARD_PARTS = [
    ("target = tf.Variable(w.initialized_value(), trainable=False)  # FOLLOWS",
     "print(sess.run(target))"),
    ("twin = helpers.copy_of(w.initialized_value() * 2)  # FOLLOWS", "print(sess.run(twin))"),
    ("shared = tf.random_normal([2]SEED)\nkept = tf.Variable(shared)",
     "print(sess.run(shared))\nprint(sess.run(kept))"),
    ("both = helpers.noise()\none = tf.Variable(both)\n"
     "two = tf.Variable(both + w.initialized_value())  # FOLLOWS", "print(sess.run([one, two]))"),
    ("item = tf.data.Dataset.range(9).make_one_shot_iterator().get_next()\n"
     "first = tf.Variable(item)", "print(sess.run(item))\nprint(sess.run(first))"),
    ("drawn = tf.Variable(tf.py_func(np.random.rand, [], tf.float64), validate_shape=False)",
     "print(np.random.rand())\nprint(sess.run(drawn))"),
    ("words = tf.lookup.StaticHashTable(\n"
     "    tf.lookup.TextFileInitializer('words.txt', tf.string, -2, tf.int64, -1), -1)",
     "with open('words.txt', 'w') as file:\n    file.write('a\\nb\\n')\n"
     "sess.run(tf.tables_initializer())\nprint(sess.run(words.lookup(tf.constant('b'))))"),
    ("own = tf.Variable(tf.random_normal([]SEED), collections=[tf.GraphKeys.LOCAL_VARIABLES])",
     "sess.run(tf.local_variables_initializer())\nprint(sess.run(own))"),
    ("seen, see = tf.metrics.mean(w)", "try:\n    print(sess.run(see))\nexcept Exception:\n"
     "    print('none')"),
    ("lazy = helpers.Lazy()", "print(sess.run(lazy.sample))"),
    ("helpers.count_runs()", "print(sess.run(w))"),
    ("makers = {'a': helpers.noise}", "print(sess.run(makers['a']()))"),
]  # fmt: skip
OPTIMIZERS = ["GradientDescentOptimizer(0.1)", "MomentumOptimizer(0.1, 0.9)", "AdamOptimizer(0.1)"]
TRAIN = "for step in range(2):\n    print(sess.run([loss, train], {x: [1., step]})[0])"
EVERYDAY_ACTIONS = [
    TRAIN,
    "helpers.show(sess, w)",
    "print(w.eval(sess), np.random.rand())",
    "sess.run(w.assign([4., 5.]))",
    "print(sess.run(tf.reduce_mean(w)))",
    "w.load([7., 8.], sess)",
    "saver.restore(sess, CHECKPOINT)",
    "saver.save(sess, './own')",
]
AWKWARD_ACTIONS = [
    "helpers.overwrite(sess, w)",
    "sess.run(w.initializer)",
    "sess.run(tf.variables_initializer([w]))",
    "sess.run(tf.global_variables_initializer())  # RESETS",
    "sess.run(w.initializer, {w.initializer.inputs[1]: [2., 2.]})",
    "print(sess.run(tf.random_normal([2]SEED)))",
    "print(sess.run(helpers.noise()))",
    "print(sess.run(list(map(tf.random_uniform, [[2]]))))  # SEEDED",
    "late = tf.Variable(tf.random_normal([]SEED))\nprint(sess.run(w))\n"
    "sess.run(late.initializer)\nprint(sess.run(late))",
    "unset = tf.Variable(1.)\nsess.run(w)\nprint(sess.run(tf.report_uninitialized_variables()))",
    "print(isinstance(sess, tf.Session))",
    "print(len(sess.graph.get_operations()))",
    "with sess.as_default():\n    helpers.peek(w)",
    "with sess.as_default() as same:\n    print(same._closed)",
    "helpers.Store().save(sess)",
    "helpers.fresh(w)",
]
INIT = "tf.global_variables_initializer()"
# What is built before the session, and what is run in it.
EVERYDAY_STARTS = [
    ("", f"sess.run({INIT})"),
    (f"init = {INIT}", "sess.run(init)"),
    (f"init = tf.group({INIT}, tf.local_variables_initializer())", "sess.run(init)"),
    ("", f"{INIT}.run(session=sess)"),
]
AWKWARD_STARTS = [
    (f"init = {INIT}", "sess.run(init)\nprint(sess.run(w))\nsess.run(init)  # RESETS"),
    ("", f"saver.restore(sess, CHECKPOINT)\nprint(sess.run(w))\nsess.run({INIT})  # RESETS"),
    ("", f"if len('a'):\n    sess.run({INIT})"),
    ("", f"try:\n    sess.run(w)\nexcept Exception:\n    print('new')\nsess.run({INIT})"),
    (f"init = {INIT}\nafter = tf.random_normal([]SEED)", "sess.run(init)\nprint(sess.run(after))"),
]
SESSIONS = [
    "with tf.Session() as sess:\nINSIDE",
    "sess = tf.Session(config=tf.ConfigProto())\nBODY\nsess.close()",
    "def main():\n    with tf.Session() as sess:\nDEEPER\nmain()",
    "def main(_):\n    sess = tf.Session(graph=w.graph)\nINSIDE\ntf.app.run()",
]
AWKWARD_SESSIONS = [
    "sess = tf.InteractiveSession()\nBODY",
    "for fold in range(2):\n    with tf.Session() as sess:\nDEEPER",
    "with tf.Session() as sess:\nINSIDE\nwith tf.Session() as sess:\nINSIDE",
]
# Saves what `saver.restore` reads.
CHECKPOINT_WRITER = """\
import tensorflow as tf
w = tf.Variable([9., 6.], name="w")
with tf.Session() as sess:
    sess.run(w.initializer)
    tf.train.Saver().save(sess, "./weights")
"""


def generate(seed, checkpoint):
    """The text of each of one program's files. Its script is main.py."""
    draws = random.Random(seed)
    while True:
        is_seeded = draws.random() < 0.6
        script = _script(draws, is_seeded)
        # Starting a variable and one that follows it at once is a race, if the first has a value.
        is_race = "# FOLLOWS" in script and "# RESETS" in script
        if not is_race and (is_seeded or "# SEEDED" not in script):
            break
    used = [code for name, code in PARTS.items() if f"helpers.{name}" in script]
    comment = "" if seed % 10 else "# It needs no keras, and opens no Session."
    helpers = "\n".join(["import tensorflow as tf", *used, comment])
    files = {"main.py": script.replace("CHECKPOINT", repr(checkpoint)), "helpers.py": helpers}
    op_seed = "" if is_seeded else f", seed={draws.randrange(100)}"
    return {name: text.replace("SEED)", f"{op_seed})") for name, text in files.items()}


def _script(draws, is_seeded):
    # With one awkward form to a program, as a rule, none hides behind the refusal of another.
    odd = draws.choices(["", "part", "action", "start", "session"], [3, 6, 7, 2, 1], k=1)
    odd += draws.choices(["", "part", "action"], [8, 1, 1])
    parts = draws.sample(EVERYDAY_PARTS, draws.randint(0, 2))
    parts += draws.sample(AWKWARD_PARTS, odd.count("part"))
    actions = draws.sample(EVERYDAY_ACTIONS, draws.randint(0, 2))
    actions += draws.sample(AWKWARD_ACTIONS, odd.count("action")) + [use for _, use in parts]
    draws.shuffle(actions)
    built, start = draws.choice(AWKWARD_STARTS if "start" in odd else EVERYDAY_STARTS)
    body = "\n".join([start, *actions, TRAIN, "print(sess.run(w))"])
    session = draws.choice(AWKWARD_SESSIONS if "session" in odd else SESSIONS)
    for word, depth in (("BODY", 0), ("INSIDE", 4), ("DEEPER", 8)):
        session = session.replace(word, textwrap.indent(body, " " * depth))
    lines = [
        "import numpy as np\nimport tensorflow as tf\nimport helpers\nnp.random.seed(0)",
        draws.choice(SEEDS) if is_seeded else "",
        "x = tf.placeholder(tf.float32, [2])",
        draws.choice(WEIGHTS),
        "loss = tf.reduce_mean(tf.square(w * x - 3))",
        f"train = tf.train.{draws.choice(OPTIMIZERS)}.minimize(loss)",
        *(graph for graph, _ in parts),
        "saver = tf.train.Saver({'w': w})" if "saver" in body else "",
        built,
        session,
    ]
    return "".join(f"{line}\n" for line in lines if line)
