"""The oracles abort on some bad programs. In a child process, that fails one test only."""

import os
import pickle
import re
import tempfile
import traceback

# The reference model says this of every TOSA 1.0 file, and it would bury the cause.
VERSION_NOTICE = re.compile(r"WARNING: .* is backward compatible .*\n")


def isolated(what, function, *arguments):
    """Returns `function(*arguments)`, computed in a fork. A failure quotes what it printed."""
    with tempfile.TemporaryFile() as log, tempfile.TemporaryFile() as result:
        child = os.fork()
        if child == 0:
            _run_and_exit(function, arguments, log, result)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        log.seek(0)
        result.seek(0)
        if status != 0:
            printed = VERSION_NOTICE.sub("", log.read().decode(errors="replace")).strip()
            raise AssertionError(f"{what} failed (exit {status}): {printed[-2000:]}")
        return pickle.load(result)


def _run_and_exit(function, arguments, log, result):
    import faulthandler

    status = 1
    try:
        faulthandler.disable()
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
        pickle.dump(function(*arguments), result)
        result.flush()
        status = 0
    except BaseException as error:
        os.write(2, "".join(traceback.format_exception_only(error)).encode())
    finally:
        os._exit(status)
