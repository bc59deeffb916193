"""Checks of single system calls. The argument names one; it prints what may differ between runs."""

import contextlib
import ctypes
import errno
import fcntl
import hashlib
import mmap
import multiprocessing
import os
import resource
import select
import signal
import socket
import struct
import subprocess
import sys
import tempfile
import threading
import time

libc = ctypes.CDLL(None, use_errno=True)
SYS_FUTEX, FUTEX_WAIT, FUTEX_WAKE, FUTEX_CMP_REQUEUE, FUTEX_WAKE_OP, FUTEX_LOCK_PI = 202, 0, 1, 4, 5, 6


@contextlib.contextmanager
def takes(seconds):
    start = time.monotonic()
    yield
    elapsed = time.monotonic() - start
    assert abs(elapsed - seconds) < 0.01, f"took {elapsed} s, not {seconds}"


def later(seconds, action, *args):
    timer = threading.Timer(seconds, action, args)
    timer.start()
    return timer


def fails_with(code, result):
    assert (result, ctypes.get_errno()) == (-1, code), (result, ctypes.get_errno())


def longs(*values):
    return (ctypes.c_long * len(values))(*values)


def signal_set(number):
    return longs(1 << (number - 1), *[0] * 15)


def tcp_pair():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return socket.create_connection(server.getsockname()), server.accept()[0]


def large_writes():
    data = os.urandom(16 << 20)
    halves = [data[:5], data[5:]]
    reader, writer = os.pipe()
    near, far = tcp_pair()
    for source, write in [
        (reader, lambda: os.write(writer, data)),
        (reader, lambda: os.writev(writer, halves)),
        (far.fileno(), lambda: near.send(data)),
        (far.fileno(), lambda: near.sendmsg(halves)),
    ]:
        written, pieces = [], []
        thread = later(0, lambda write=write, written=written: written.append(write()))
        while sum(map(len, pieces)) < len(data):
            time.sleep(1)
            pieces.append(os.read(source, 1 << 20))
        thread.join()
        assert written == [len(data)] and b"".join(pieces) == data
        print(time.time(), hashlib.sha256(str(list(map(len, pieces))).encode()).hexdigest())


def socket_timeouts():
    near, far = tcp_pair()
    for option in (socket.SO_RCVTIMEO, socket.SO_SNDTIMEO):
        near.setsockopt(socket.SOL_SOCKET, option, struct.pack("ll", 100, 0))
    with takes(100):
        fails_with(errno.EAGAIN, libc.read(near.fileno(), longs(0), 1))
    with takes(100):
        assert 0 < near.send(bytes(64 << 20)) < 64 << 20
    later(10, far.send, b"ab")
    later(20, far.send, b"cd")
    with takes(20):
        assert near.recv(4, socket.MSG_WAITALL) == b"abcd"


def readiness():
    reader, writer = os.pipe()
    poller, epoller = select.poll(), select.epoll()
    poller.register(reader, select.POLLIN)
    epoller.register(reader, select.EPOLLIN)
    for wait in (lambda: select.select([reader], [], [], 50)[0], lambda: poller.poll(50_000), lambda: epoller.poll(50)):
        with takes(50):
            assert wait() == []
        later(20, os.write, writer, b"x")
        with takes(20):
            assert len(wait()) == 1
        os.read(reader, 1)


def signals():
    signal.signal(signal.SIGUSR1, lambda *_: None)
    reader, writer = os.pipe()
    main = threading.get_ident()
    for send in (lambda: os.kill(os.getpid(), signal.SIGUSR1), lambda: signal.pthread_kill(main, signal.SIGUSR1)):
        left = longs(0, 0)
        later(10, send)
        with takes(10):
            fails_with(errno.EINTR, libc.nanosleep(longs(100, 0), left))
        assert round(left[0] + left[1] / 1e9) == 90

        signal.siginterrupt(signal.SIGUSR1, True)
        later(10, send)
        with takes(10):
            fails_with(errno.EINTR, libc.read(reader, longs(0), 1))

        signal.siginterrupt(signal.SIGUSR1, False)
        later(10, send)
        later(30, os.write, writer, b"x")
        with takes(30):
            assert libc.read(reader, longs(0), 1) == 1

    later(10, os.kill, os.getpid(), signal.SIGWINCH)
    with takes(100):
        assert libc.nanosleep(longs(100, 0), None) == 0


def signal_masks():
    caught = []
    signal.signal(signal.SIGUSR1, lambda *_: caught.append(1))
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
    later(10, os.kill, os.getpid(), signal.SIGUSR1)
    with takes(100):
        assert libc.nanosleep(longs(100, 0), None) == 0
    with takes(0):
        assert signal.sigtimedwait([signal.SIGUSR1], 50) and not caught
    with takes(50):
        assert not signal.sigtimedwait([signal.SIGUSR1], 50)

    others, epoller = signal_set(signal.SIGUSR2), select.epoll()
    for wait in (
        lambda: libc.sigsuspend(others),
        lambda: libc.ppoll(None, 0, longs(100, 0), others),
        lambda: libc.epoll_pwait(epoller.fileno(), longs(0, 0), 1, 100_000, others),
    ):
        later(10, os.kill, os.getpid(), signal.SIGUSR1)
        with takes(10):
            fails_with(errno.EINTR, wait())
        assert caught.pop() and signal.SIGUSR1 in signal.pthread_sigmask(signal.SIG_BLOCK, [])

    epoller.register(libc.signalfd(-1, signal_set(signal.SIGUSR1), 0), select.EPOLLIN)
    later(10, os.kill, os.getpid(), signal.SIGUSR1)
    with takes(10):
        assert epoller.poll(100)


def timers():
    signal.signal(signal.SIGALRM, lambda *_: None)
    signal.setitimer(signal.ITIMER_REAL, 10, 20)
    with takes(30):
        signal.pause()
        signal.pause()
    assert signal.alarm(0) == 20

    descriptor, setting = libc.timerfd_create(time.CLOCK_MONOTONIC, 0), longs(20, 0, 10, 0)
    assert libc.timerfd_settime(descriptor, 0, setting, None) == 0
    with takes(10):
        assert os.read(descriptor, 8) == struct.pack("q", 1)
    time.sleep(65)
    assert os.read(descriptor, 8) == struct.pack("q", 3)
    assert libc.timerfd_gettime(descriptor, setting) == 0 and round(setting[2] + setting[3] / 1e9) == 15
    os.close(descriptor)

    timer = ctypes.c_void_p()
    assert libc.timer_create(time.CLOCK_REALTIME, None, ctypes.byref(timer)) == 0
    assert libc.timer_settime(timer, 0, longs(20, 0, 10, 0), None) == 0
    with takes(30):
        signal.pause()
        signal.pause()
    assert libc.timer_delete(timer) == 0


def futexes():
    first, second, woken = ctypes.c_int(0), ctypes.c_int(0), []

    def futex(word, operation, value, count=0, third=0):
        return libc.syscall(
            SYS_FUTEX, ctypes.byref(word), operation, value, ctypes.c_long(count), ctypes.byref(second), third
        )

    for number in range(4):
        later(number, lambda number=number: woken.append((number, futex(first, FUTEX_WAIT, 0))))
    time.sleep(10)
    assert futex(first, FUTEX_CMP_REQUEUE, 1, count=2) == 3
    time.sleep(1)
    assert woken == [(0, 0)]
    set_to_seven_and_wake_if_zero = 7 << 12
    assert futex(first, FUTEX_WAKE_OP, 1, count=1, third=set_to_seven_and_wake_if_zero) == 2 and second.value == 7
    assert futex(second, FUTEX_WAKE, 9) == 1
    time.sleep(1)
    assert [number for number, _ in woken] == [0, 3, 1, 2]
    fails_with(errno.ENOSYS, futex(first, FUTEX_LOCK_PI, 0))


def processes():
    with takes(100):
        assert subprocess.call(["sh", "-c", "sleep 40 | sleep 100; exit 7"]) == 7
    child = subprocess.Popen(["sleep", "100"])
    with takes(210):
        time.sleep(10)
        child.send_signal(signal.SIGSTOP)
        later(200, child.send_signal, signal.SIGCONT)
        assert child.wait() == 0
    for number in (signal.SIGTERM, signal.SIGKILL):
        child = subprocess.Popen(["sleep", "100"])
        with takes(10):
            later(10, child.send_signal, number)
            assert child.wait() == -number

    context = multiprocessing.get_context("fork")
    semaphore = context.Semaphore(0)
    context.Process(target=lambda: (time.sleep(10), semaphore.release())).start()
    with takes(10):
        assert semaphore.acquire(timeout=100)
    later(1, os.execv, "/bin/sh", ["sh", "-c", "sleep 5; date +%s"])
    time.sleep(100)
    raise AssertionError("the exec should have ended this thread")


def files():
    with tempfile.TemporaryDirectory() as directory:
        path, fifo = f"{directory}/file", f"{directory}/fifo"
        time.sleep(100)
        with open(path, "w") as holder, open(path) as rival:
            assert abs(os.stat(path).st_mtime - time.time()) < 0.01
            fcntl.flock(holder, fcntl.LOCK_EX)
            later(50, fcntl.flock, holder, fcntl.LOCK_UN)
            with takes(50):
                fcntl.flock(rival, fcntl.LOCK_EX)
            print(os.stat(path).st_mtime_ns)
        os.mkfifo(fifo)
        later(20, lambda: os.write(os.open(fifo, os.O_WRONLY), b"x"))
        with takes(20):
            assert os.read(os.open(fifo, os.O_RDONLY), 1) == b"x"


def machine():
    for clock in (time.time, time.process_time, lambda: os.times().elapsed):
        end = clock() + 0.05
        while clock() < end:
            pass
    assert os.sched_getaffinity(0) == {0} and libc.sched_getcpu() == 0
    with open("/dev/urandom", "rb") as device:
        print(device.read(8), os.urandom(8), hash("seeded"), resource.getrusage(resource.RUSAGE_SELF), time.time())

    # `mov eax, 20; int 0x80; ret` is getpid in the 32-bit interface.
    code = mmap.mmap(-1, 8, prot=mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC)
    code.write(bytes.fromhex("b814000000cd80c3"))
    if os.fork() == 0:
        os._exit(-ctypes.CFUNCTYPE(ctypes.c_int)(ctypes.addressof(ctypes.c_char.from_buffer(code)))())
    assert os.waitstatus_to_exitcode(os.wait()[1]) in (errno.ENOSYS, -signal.SIGSEGV)


def far_deadlines():
    """An absolute time means what its own clock says, however far it is from now."""
    wait_bitset, on_wall_clock, absolute, forty_years, a_day_in_1970 = 9, 256, 1, 40 * 365 * 86400, 86400
    word = ctypes.c_int(0)

    def wait(flags, seconds):
        return libc.syscall(SYS_FUTEX, ctypes.byref(word), wait_bitset | flags, 0, longs(seconds, 0), None, -1)

    later(10, lambda: libc.syscall(SYS_FUTEX, ctypes.byref(word), FUTEX_WAKE, 1))
    with takes(10):
        assert wait(0, forty_years) == 0
    with takes(0):
        fails_with(errno.ETIMEDOUT, wait(on_wall_clock, a_day_in_1970))
        assert libc.clock_nanosleep(time.CLOCK_REALTIME, absolute, longs(a_day_in_1970, 0), None) == 0


def wide_select():
    """The kernel looks at no more of a set than the process has room for descriptors."""
    memory = longs(*[0] * 16, *[-1] * 1024)
    with takes(5):
        assert libc.select(65536, memory, None, None, longs(5, 0)) == 0
    assert set(memory[16:]) == {-1}


globals()[sys.argv[1]]()
