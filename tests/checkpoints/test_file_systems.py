"""Checkpoints and logs at the URLs of TensorFlow's file systems."""

import os
import uuid
from pathlib import Path

import pytest
import tensorflow as tf

import tfbridge
from tfbridge._tf import file_systems
from tfbridge.errors import FileError

from support import TF1, column, sgd, unit_model, weight_of

SAMPLES = Path(__file__).parent.parent / "samples"
BATCH = column(1), column(0)
gfile = tf.io.gfile


@pytest.fixture(autouse=True)
def _nothing_is_written_to_the_working_folder(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("work")
    monkeypatch.chdir(folder)
    yield
    assert os.listdir(folder) == []


@pytest.fixture(params=["file"] if TF1 else ["file", "ram"])
def url(request, tmp_path):
    folder = f"file://{tmp_path}" if request.param == "file" else f"ram://{uuid.uuid4().hex}"
    gfile.makedirs(folder)
    return folder


def test_a_run_saves_prunes_and_resumes_at_a_url(make_loop, url):
    options = {"checkpoint": f"{url}/run", "save_every": 1, "keep": 2, "epochs": None}
    list(make_loop(unit_model(), "mse", sgd(0.25)).train([BATCH], until_step=3, **options))
    names = [name.split("/")[-1] for name in gfile.glob(f"{url}/run/*")]
    assert sorted(names) == ["step-00000002.ckpt", "step-00000003.ckpt"]
    loop = make_loop(unit_model(), "mse", sgd(0.25))
    assert [result.loss for result in loop.train([BATCH], until_step=4, **options)] == [1 / 64]
    assert loop.restore(f"{url}/run").path == f"{url}/run/step-00000004.ckpt"


def test_a_file_at_a_url_is_replaced(make_loop, url):
    model = unit_model()
    loop = make_loop(model, "mse", sgd(0.25))
    for _ in range(2):
        loop.save(f"{url}/one.ckpt")
        loop.train_step(*BATCH)
    loop.restore(f"{url}/one.ckpt")
    assert weight_of(model.layers[-1]) == 0.5
    with pytest.raises(FileError, match="Cannot read"):
        loop.restore(f"{url}/missing.ckpt")


@pytest.mark.parametrize("layout", ["v1", "v2-sharded"])
def test_a_savers_folder_is_read_at_a_url(url, layout):
    local = SAMPLES / "saver_layouts" / layout
    for file in local.iterdir():
        gfile.copy(str(file), f"{url}/{file.name}")
    reader = tf.train.load_checkpoint(str(local / "model"))
    expected = {name: reader.get_tensor(name) for name in reader.get_variable_to_shape_map()}
    with tf.Graph().as_default(), tfbridge.LoopSession() as loop:
        variables = {n: tf.compat.v1.Variable(v * 0, name=n) for n, v in expected.items()}
        loop.restore(url)
        assert all((value == expected[name]).all() for name, value in loop.run(variables).items())


def test_an_h5_file_is_read_at_a_url(make_loop, url, tmp_path_factory):
    h5py = pytest.importorskip("h5py")
    local = str(tmp_path_factory.mktemp("h5") / "weights.h5")
    with h5py.File(local, "w") as file:
        file.attrs["layer_names"] = [b"dense"]
        file.create_group("dense").attrs["weight_names"] = [b"dense/kernel:0"]
        file["dense/dense/kernel:0"] = column(7)
    gfile.copy(local, f"{url}/weights.h5")
    model = unit_model()
    make_loop(model).restore(f"{url}/weights.h5")
    assert weight_of(model.layers[-1]) == 7


def test_both_logs_are_written_at_a_url(url):
    board = tfbridge.logs.tensorboard(f"{url}/board")
    for step in (1, 2):
        for log in (board, tfbridge.logs.csv(f"{url}/log.csv")):
            log(tfbridge.StepResult({"loss": step / 2}, step=step))
    with gfile.GFile(f"{url}/log.csv") as file:
        assert file.read() == "step,loss\n1,0.5\n2,1.0\n"
    (events,) = gfile.glob(f"{url}/board/*")
    assert [event.step for event in tf.compat.v1.train.summary_iterator(events)] == [0, 1, 2]


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("madeup://bucket/run", "no file system for madeup://"),
        ("made-up://bucket/run", "no file system for made-up://"),
        (Path("madeup://bucket/run"), "lost a slash"),
        ("file://run", "no absolute path"),
    ],
)
def test_a_url_that_cannot_work_is_refused(make_loop, path, message):
    loop = make_loop(unit_model(), "mse", "sgd")

    def train(folder):
        list(loop.train([BATCH], checkpoint=folder))

    logs = tfbridge.logs.csv, tfbridge.logs.tensorboard
    for call in (loop.save, loop.restore, loop.export, train, *logs):
        with pytest.raises(FileError, match=message):
            call(path)


@pytest.mark.parametrize("path", ["C:/runs/a", "C://runs", "c:\\runs", "runs/12:30", "a/b://c"])
def test_a_drive_letter_or_a_colon_is_no_scheme(path):
    assert file_systems.resolved(path) == path
    assert not file_systems.is_url(path)
