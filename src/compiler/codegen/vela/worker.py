"""Runs Vela for Wick, in the Python that Vela is installed in. The build embeds this file.

Vela is imported once, and its own main() reads each job's flags. Its core has global state, and may
crash or never end, so each call of that gets a new Python, which imports nothing else. If Vela's
insides are not as expected, each job runs the plain `vela` command, which is slower.

Messages come on standard input and go to standard output; worker.h lists their fields. When the
input ends, for whatever reason, the jobs are killed and the worker exits. No file is written unless
Wick asks.
"""

import enum
import io
import marshal
import os
import struct
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any

MARK = b"\1wick\2"  # as in worker.c
LONGEST_SECONDS = 2e6  # as many milliseconds as the systems can wait
ARM_FLAG = "--config=Arm/vela.ini"
# What reaching into another version of Vela raises.
SURPRISES = (AttributeError, ImportError, LookupError, OSError, TypeError, ValueError)

# On Windows, loading a library waits for any read of standard input, so messages use a copy of it.
REQUESTS = os.fdopen(os.dup(0), "rb")
os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

VELA_LOCK = threading.Lock()  # for its Python code, and for what that prints
CHILDREN_LOCK = threading.Lock()
children: set[subprocess.Popen[bytes]] = set()
stopped = threading.Event()

# Most of Vela's start-up goes on numpy and on its older compiler, which a TOSA file never reaches.
# In the versions where that has been checked, stand-ins take their place.
LEAN_VERSIONS = ("5.1.", "5.2.")
UNUSED_MODULES = """_version api compiler_driver debug_database model_reader rawdata_writer
    stats_writer tflite.Model tflite_supported_operators tflite_writer tosa_supported_operators
    ethos_u55_regs.ethos_u55_regs operation shape4d data_type scheduler hillclimb_allocation
    npu_performance"""


class StandIn(int):
    """Accepts any use. It reads as 1, the default of each setting that Vela keeps in an array."""

    def itself(self, *arguments: object, **keywords: object) -> "StandIn":
        return self

    __getattr__ = __call__ = __getitem__ = __setitem__ = itself
    __iter__ = None  # or it would never end


class OptimizationStrategy(enum.Enum):
    """All that main() needs of the older scheduler."""

    Size = 1
    Performance = 2

    def __str__(self) -> str:
        return self.name


def stand_in_for_unused_modules() -> None:
    stand_in: Any = StandIn(1)
    stand_in.OptimizationStrategy = OptimizationStrategy
    for name in ["numpy", "flatbuffers", "uuid", "glob"]:
        sys.modules.setdefault(name, stand_in)
    for name in UNUSED_MODULES.split():
        sys.modules["ethosu.vela." + name] = stand_in


def integers(values: list[int]) -> bytes:
    return struct.pack(f"={len(values)}q", *values)


def receive() -> list[bytes]:
    def read(size: int) -> bytes:
        data = REQUESTS.read(size)
        if len(data) < size:
            raise EOFError
        return data

    (count,) = struct.unpack("=q", read(8))
    return [read(size) for size in struct.unpack(f"={count}q", read(8 * count))]


def send(fields: list[bytes]) -> None:
    with open(1, "wb", closefd=False) as stream:
        stream.write(b"".join([MARK, integers([len(fields), *map(len, fields)]), *fields]))


class Job:
    def __init__(self, request: list[bytes], seconds: float | None) -> None:
        self.tosa, self.config, kept_file, *flags = request
        self.kept_file = os.fsdecode(kept_file)
        self.flags = list(map(os.fsdecode, flags))
        self.seconds = seconds
        self.output = io.StringIO()
        self.reply: list[bytes] = []
        self.done = threading.Event()

    def call(self, function: Callable[[], object]) -> None:
        """Runs some of Vela's Python, and keeps what it prints."""
        with VELA_LOCK:
            streams = sys.stdout, sys.stderr
            sys.stdout = sys.stderr = self.output
            try:
                function()
            finally:
                sys.stdout, sys.stderr = streams

    def run(self, command: list[str], data: bytes = b"", folder: str | None = None) -> Any:
        """Keeps what a child prints. Returns its exit code, and what it wrote after a mark."""
        pipe = subprocess.PIPE
        with CHILDREN_LOCK:
            if stopped.is_set():
                raise RuntimeError("it was stopped")
            child = subprocess.Popen(
                command, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT, cwd=folder
            )
            children.add(child)
        try:
            output, _, result = child.communicate(data, self.seconds)[0].partition(MARK)
        except subprocess.TimeoutExpired as late:
            child.kill()
            child.wait()
            self.output.write((late.output or b"").decode(errors="replace"))
            raise RuntimeError("it ran out of time") from None
        finally:
            with CHILDREN_LOCK:
                children.remove(child)
        self.output.write(output.decode(errors="replace").replace("\r\n", "\n"))
        return child.returncode, result


def core_main(mark: bytes, surprises: list[str], *arguments: Any, **keywords: Any) -> None:
    """All that a job's own Python runs, so it can use no global of this file. It writes the result
    of regor.compile(), with a tuple of its fields in place of each object; or else an error."""
    import marshal
    import os
    import sys

    def plain(value: object) -> object:
        if isinstance(value, dict):
            return {key: plain(item) for key, item in value.items()}
        if isinstance(value, list):
            is_table = value and isinstance(value[0], list)
            return value if is_table else [plain(item) for item in value]
        if isinstance(value, int | float | str | bytes | None):
            return value
        fields = [name for name in dir(value) if not name.startswith("_")]
        return tuple((name, plain(getattr(value, name))) for name in fields)

    try:
        from ethosu import regor

        result: Any = plain(regor.compile(*arguments, **keywords)), "", False
    except Exception as error:
        is_surprise = any(kind.__name__ in surprises for kind in type(error).__mro__)
        result = None, str(error) or repr(error), is_surprise
    sys.stdout.flush()
    sys.stderr.flush()
    with open(1, "wb") as stream:
        stream.write(mark + marshal.dumps(result))
    os._exit(0)


CORE_LOADER = """import marshal, sys
sys.path[:], code, arguments, keywords = marshal.loads(sys.stdin.buffer.read())
type(lambda: 0)(code, globals())(*arguments, **keywords)"""


def objects(value: Any) -> Any:
    """Undoes core_main()'s plain()."""
    if isinstance(value, tuple):
        return SimpleNamespace(**{name: objects(item) for name, item in value})
    if isinstance(value, dict):
        return {key: objects(item) for key, item in value.items()}
    if isinstance(value, list) and value and isinstance(value[0], tuple):
        return [objects(item) for item in value]
    return value


def call_core(job: Job, *arguments: Any, **keywords: Any) -> Any:
    """regor.compile(), in a process of its own."""
    surprises = [kind.__name__ for kind in SURPRISES]
    call: Any = sys.path, core_main.__code__, (MARK, surprises, *arguments), keywords
    code, result = job.run([sys.executable, "-S", "-c", CORE_LOADER], marshal.dumps(call))
    if code or not result:
        cause = f"signal {-code}" if code < 0 else f"exit code {code:#x}"
        raise RuntimeError(f"it crashed with {cause}")
    model, failure, is_surprise = marshal.loads(result)
    if failure:
        raise (ValueError if is_surprise else RuntimeError)(failure)
    return objects(model)


def totals(arch: Any, model: Any) -> list[int]:
    """The figures of Vela's summary, in the order of jobs.c."""
    report = model.perf_report
    used = {name.lower(): memory.peakUsage for name, memory in report.memories.items()}
    sram, flash = used.get("sram", 0), used.get("onchipflash", 0) + used.get("offchipflash", 0)
    if arch.permanent_storage_mem_area.name == "OnChipFlash" and "onchipflash" not in used:
        sram, flash = sram - report.readOnlyPeakUsage, flash + report.readOnlyPeakUsage
    scratch_in_sram = arch.feature_map_storage_mem_area.name == "Sram"
    scratch = [model.scratch.size, model.scratch_fast.size, scratch_in_sram]
    speed = [report.totalCycles, report.macCount, int(arch.core_clock)]
    return [*scratch, *speed, sram, used.get("dram", 0), flash]


def tensors(listed: Any) -> list[int]:
    return [n for t in listed for n in (*t.shape, t.element_size, t.address, t.region)]


def layers(tables: dict[str, list[list[str]]]) -> tuple[list[int], list[int]]:
    """Each layer's figures, and where its commands are. From the tables of Vela's debug database,
    each of which starts with its header."""

    def columns(name: str, *wanted: str) -> list[list[int]]:
        header, *rows = tables[name]
        places = [header.index(column) for column in wanted]
        return [[int(row[place]) for place in places] for row in rows]

    if "perf" not in tables:
        return [], []
    operators = {row[0]: row[1] for row in columns("source", "id", "ext_key")}
    rows = columns("perf", "source_id", "op_cycles", "mac_count", "staging_usage")
    places = {row[0]: place for place, row in enumerate(columns("perf", "id"))}
    marks = columns("queue", "offset", "scheduled_id")
    return (
        [n for source, *figures in rows for n in (operators.get(source, -1), *figures)],
        [n for offset, layer in marks if layer in places for n in (offset, places[layer])],
    )


def substitute_config(vela: Any, config: bytes) -> None:
    """Makes each .ini that Vela opens read as `config`."""

    def open_config(path: str, mode: str = "r", **keywords: Any) -> Any:
        if not path.endswith(".ini"):
            return open(path, mode, **keywords)
        return io.BytesIO(config) if "b" in mode else io.StringIO(config.decode(errors="replace"))

    vela.open = vars(sys.modules["configparser"])["open"] = open_config


def compile_job(vela: Any, write_files: Callable[..., None], job: Job) -> list[bytes]:
    path = os.path.abspath(job.kept_file or "/graph.tosa")
    settings: list[Any] = []

    def read_flags() -> None:
        vela.process_regor = lambda *arguments: settings.extend(arguments)
        if job.config:
            substitute_config(vela, job.config)
        vela.main([*job.flags, f"--output-dir={os.path.dirname(path)}", path])

    def keep_files() -> None:
        vela.regor = SimpleNamespace(compile=lambda *a, **k: model, CompiledRawModel=type(model))
        write_files(*settings)

    job.call(read_flags)
    if not settings:
        raise RuntimeError("a Vela flag kept it from compiling")
    arch, _, accelerator, system, options, *_ = settings
    model = call_core(job, accelerator, job.tosa, "TOSA", system, options=options, verbose=True)
    database = model.opt_database.tables
    found = layers({name: [table.header, *table.data] for name, table in database.items()})
    numbers = totals(arch, model), tensors(model.inputs), tensors(model.outputs), *found
    if job.kept_file:
        job.call(keep_files)
    return [model.command_stream, model.read_only.data, *map(integers, numbers)]


def run_command(job: Job, *arguments: str) -> str:
    """Returns the last line that it prints."""
    program = os.path.abspath(sys.argv[2])
    is_python = os.path.basename(program).startswith("python")
    command = [program, "-m", "ethosu.vela"] if is_python else [program]
    code, _ = job.run([*command, *arguments], folder="/")
    last_line = job.output.getvalue().strip().rpartition("\n")[2]
    if code:
        raise RuntimeError(last_line)
    return last_line


def read_files(stem: str) -> list[bytes]:
    """The reply, from the files that the command leaves."""
    import csv
    import glob
    from xml.etree import ElementTree

    import numpy

    with open(f"{stem}_vela.npz", "rb") as archive:  # Windows cannot remove an open file
        raw = numpy.load(io.BytesIO(archive.read()))
    with open(glob.glob(f"{glob.escape(stem)}_summary_*.csv")[0]) as file:
        summary = next(csv.DictReader(file))

    def size(*memories: str) -> int:
        return round(sum(float(summary[f"{name}_memory_used"]) for name in memories) * 1024)

    def ports(kind: str) -> list[int]:
        keys = (f"{kind}_{key}" for key in ("shape", "elem_size", "offset", "region"))
        rows = zip(*(raw[key].tolist() for key in keys), strict=True)
        return [n for shape, *rest in rows for n in (*shape, *rest)]

    in_sram = summary["feature_map_storage_area"] == "SRAM"
    figures = [int(raw["scratch_size"]), int(raw["scratch_fast_size"]), in_sram]
    figures += [int(float(summary[key])) for key in ("cycles_total", "nn_macs", "core_clock")]
    figures += [size("sram"), size("dram"), size("on_chip_flash", "off_chip_flash")]
    tables = {
        table.attrib["name"]: list(csv.reader((table.text or "").strip().splitlines()))
        for table in ElementTree.parse(f"{stem}_debug.xml").iter("table")
    }
    numbers = figures, ports("input"), ports("output"), *layers(tables)
    return [raw["cmd_data"].tobytes(), raw["weight_data"].tobytes(), *map(integers, numbers)]


def compile_with_command(job: Job) -> list[bytes]:
    with VELA_LOCK:
        for name, module in list(sys.modules.items()):
            if isinstance(module, StandIn):
                del sys.modules[name]
    import pathlib
    import tempfile

    with tempfile.TemporaryDirectory() as folder:
        path = pathlib.Path(job.kept_file or f"{folder}/graph.tosa").absolute()
        path.write_bytes(job.tosa)
        words = job.flags
        if job.config:
            pathlib.Path(folder, "board.ini").write_bytes(job.config)
            words = [f"--config={folder}/board.ini" if w == ARM_FLAG else w for w in words]
        run_command(job, *words, f"--output-dir={path.parent}", str(path))
        return read_files(str(path.with_suffix("")))


Compiler = Callable[[Job], list[bytes]]


def run_jobs(compile_one: Compiler, waiting: Iterator[Job]) -> None:
    for job in waiting:
        try:
            job.reply = [b"", *compile_one(job)]
        except SystemExit:
            job.reply = [b"a Vela flag is wrong"]
        except Exception as error:
            failure = str(getattr(error, "data", error)) or repr(error)
            job.reply = [failure.encode(errors="replace")]
        job.done.set()


def answer(jobs: list[Job]) -> None:
    for job in jobs:
        job.done.wait()
        send([job.output.getvalue().encode(errors="replace")])
        send(job.reply)


def load_vela() -> tuple[Compiler, list[bytes]]:
    """Returns the greeting too."""
    from ethosu import regor

    version = regor.__version__.strip('"')
    if sys.argv[1] == "lean" and version.startswith(LEAN_VERSIONS):
        stand_in_for_unused_modules()
    from ethosu.vela import vela

    write_files = vela.process_regor

    def compile_one(job: Job) -> list[bytes]:
        try:
            return compile_job(vela, write_files, job)
        except SURPRISES as error:
            print(f"running the vela command, after {error!r}", file=job.output)
            return compile_with_command(job)

    with open(
        os.path.join(vela.architecture_features.CONFIG_FILES_PATH, "Arm/vela.ini"), "rb"
    ) as f:
        arm_config = f.read()
    core = os.stat(regor.__file__)
    return compile_one, [version.encode(), integers([core.st_size, core.st_mtime_ns]), arm_config]


def serve() -> None:
    """This thread only reads, so that it sees at once when the input ends."""
    try:
        compile_one, greeting = load_vela()
    except SURPRISES:
        build = integers([os.stat(sys.argv[2]).st_mtime_ns])
        version = run_command(Job([b""] * 3, None), "--version").encode()
        compile_one, greeting = compile_with_command, [version, build, b""]
    send(greeting)
    while True:
        width, *limits = memoryview(receive()[0]).cast("d")
        jobs = [Job(receive(), min(seconds, LONGEST_SECONDS)) for seconds in limits]
        waiting = iter(jobs)
        for _ in jobs[: int(width)]:
            threading.Thread(target=run_jobs, args=(compile_one, waiting)).start()
        threading.Thread(target=answer, args=(jobs,)).start()


def main() -> None:
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # numpy starts sooner
    try:
        serve()
    except (EOFError, ConnectionError):
        pass
    finally:
        with CHILDREN_LOCK:
            stopped.set()
            for child in children:
                child.kill()


main()
