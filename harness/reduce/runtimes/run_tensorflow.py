import os
from typing import Any

import numpy as np


def run(path: str, inputs: Any, names: Any, options: Any) -> Any:
    if "onednn" in options:
        os.environ["TF_ENABLE_ONEDNN_OPTS"] = str(int(options["onednn"] == "on"))
    if options.get("xla") == "on":
        os.environ["TF_XLA_FLAGS"] = (
            "--tf_xla_auto_jit=1 --tf_xla_cpu_global_jit --tf_xla_min_cluster_size=1"
        )
    import tensorflow.compat.v1 as tf

    print("tensorflow", tf.__version__, "numpy", np.__version__)
    if "library" in options:
        tf.load_op_library(os.path.abspath(options["library"]))
    config = tf.ConfigProto(device_count={"GPU": 0})
    if options.get("grappler") == "off":
        config.graph_options.rewrite_options.disable_meta_optimizer = True
        config.graph_options.optimizer_options.opt_level = tf.OptimizerOptions.L0
    with open(path, "rb") as file, tf.Graph().as_default(), tf.Session(config=config) as session:
        tf.import_graph_def(tf.GraphDef.FromString(file.read()), name="")
        # A file is one string of bytes, whose last zeros NumPy would drop.
        feeds = {
            name + ":0": x.tobytes() if x.dtype.kind == "S" and x.ndim == 0 else x
            for name, x in inputs.items()
        }
        return session.run([name if ":" in name else name + ":0" for name in names], feeds)
