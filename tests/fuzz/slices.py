"""Cuts exported models into tiny ones, in the form that pt2_fuzzer.c reads."""

import json
import zipfile

MOST_NODES = 4
# What the reader ignores would only draw mutations away from what it reads.
IGNORED = {"kind", "requires_grad", "device", "torch_fn", "from_node", "custom", "is_param"}
CONFIGS = ["data/weights/model_weights_config.json", "data/constants/model_constants_config.json"]


def lean(value):
    if isinstance(value, dict):
        return {key: lean(item) for key, item in value.items() if key not in IGNORED}
    return [lean(item) for item in value] if isinstance(value, list) else value


def strings(value):
    """Every name that a part of the model mentions, among other words."""
    if isinstance(value, (dict, list)):
        items = value.values() if isinstance(value, dict) else value
        return set().union(*map(strings, items))
    return {value} if isinstance(value, str) else set()


def operands(node):
    return strings([given["arg"] for given in node["inputs"]])


class Export:
    def __init__(self, path):
        with zipfile.ZipFile(path) as archive:
            self.files = {n.partition("/")[2]: archive.read(n) for n in archive.namelist()}
        text = self.files["models/model.json"]
        self.root = lean(json.loads(text, parse_constant=str))
        self.graph = self.root["graph_module"]["graph"]
        self.signature = self.root["graph_module"]["signature"]
        self.configs = {name: lean(json.loads(self.files[name]))["config"] for name in CONFIGS}

    def whole(self):
        return self.model(
            self.graph["nodes"], self.graph["outputs"], self.signature["output_specs"]
        )

    def slices(self):
        """For each node, its operator and a model that ends with it."""
        earlier = []
        for node in self.graph["nodes"]:
            results = strings(node["outputs"])
            nodes, wanted = [node], operands(node)
            for other, its_results in reversed(earlier):
                if its_results & wanted and len(nodes) < MOST_NODES:
                    nodes.insert(0, other)
                    wanted |= operands(other)
            earlier.append((node, results))
            names = sorted(results & self.graph["tensor_values"].keys())
            outputs = [{"as_tensor": {"name": name}} for name in names]
            if outputs:
                specs = [{"user_output": {"arg": output}} for output in outputs]
                yield node["target"], self.model(nodes, outputs, specs)

    def model(self, nodes, outputs, output_specs):
        """What the nodes read and do not compute becomes an input, unless it is a weight."""
        used = strings(outputs).union(*map(operands, nodes))
        computed = strings([node["outputs"] for node in nodes])
        tensors = self.graph["tensor_values"]
        given = zip(self.graph["inputs"], self.signature["input_specs"], strict=True)
        inputs = [(arg, spec) for arg, spec in given if strings(arg) & used]
        for name in sorted(
            (used & tensors.keys()) - computed - strings(inputs and [i[0] for i in inputs])
        ):
            arg = {"as_tensor": {"name": name}}
            inputs.append((arg, {"user_input": {"arg": arg}}))
        input_specs = [spec for _, spec in inputs]
        graph = {
            "inputs": [arg for arg, _ in inputs],
            "outputs": outputs,
            "nodes": nodes,
            "tensor_values": {n: tensors[n] for n in sorted((used | computed) & tensors.keys())},
        }
        root = {key: self.root[key] for key in ("schema_version", "verifiers", "range_constraints")}
        signature = {"input_specs": input_specs, "output_specs": output_specs}
        root["graph_module"] = {"graph": graph, "signature": signature}
        members = {"archive_format": "pt2", "models/model.json": root}
        for path, config in self.configs.items():
            weights = {name: config[name] for name in sorted(strings(input_specs) & config.keys())}
            members[path] = {"config": weights}
            for weight in weights.values():
                name = f"{path.rpartition('/')[0]}/{weight['path_name']}"
                members[name] = [len(self.files[name]), *self.files[name][:16]]
        return members


def member_bytes(value):
    if isinstance(value, list):
        size, *period = value
        return (bytes(period) * size)[:size]
    return (value if isinstance(value, str) else json.dumps(value)).encode()
