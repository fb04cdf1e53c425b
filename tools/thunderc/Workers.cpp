//===- Workers.cpp - Tasks in forked processes ----------------------------===//
//
// A worker takes many tasks, since a fresh process spends about as long
// faulting in LLVM as it does compiling a small trace.
//
//===----------------------------------------------------------------------===//

#include "Workers.h"
#include "CommandLine.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/Errno.h"
#include "llvm/Support/ErrorHandling.h"
#include "llvm/Support/FormatVariadic.h"

#include <atomic>
#include <chrono>
#include <csignal>
#include <cstring>
#include <malloc.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

using namespace thunderc::tool;
using llvm::sys::RetryAfterSignal;
using Clock = std::chrono::steady_clock;
using Work = llvm::function_ref<std::string(size_t)>;

/// LLVM and lld leak a little, so a worker is replaced after so many.
static constexpr size_t maxTasksPerWorker = 1000;

static void sendAll(int socket, llvm::StringRef bytes) {
  for (ssize_t sent = 0; sent >= 0 && !(bytes = bytes.substr(sent)).empty();)
    sent = RetryAfterSignal(-1, send, socket, bytes.data(), bytes.size(),
                            MSG_NOSIGNAL);
}

/// A worker that exits with this has first sent the reason.
static constexpr int gaveReason = 70;
static int ownSocket;

[[noreturn]] static void dieOf(llvm::StringRef reason) {
  // Several threads may run out of memory at once.
  if (static std::atomic_flag isDying; isDying.test_and_set())
    for (;;)
      pause();
  sendAll(ownSocket, reason.split('\n').first);
  _exit(gaveReason);
}

/// No exception can be caught in place, since MLIR's frames do not clean up.
static void reportFatalErrors(int socket) {
  ownSocket = socket;
  llvm::install_fatal_error_handler(
      [](void *, const char *reason, bool) { dieOf(reason); });
  llvm::install_bad_alloc_error_handler(
      [](void *, const char *, bool) { dieOf(outOfMemory); });
  std::set_new_handler([] { dieOf(outOfMemory); });
  std::set_terminate([] {
    try {
      if (std::exception_ptr error = std::current_exception())
        std::rethrow_exception(error);
    } catch (const std::bad_alloc &) {
      dieOf(outOfMemory);
    } catch (const std::exception &error) {
      dieOf(error.what());
    } catch (...) {
      dieOf("an exception was not caught");
    }
    dieOf("std::terminate was called");
  });
}

/// Sends on to the worker what others send to crash this process, as a watchdog
/// does with SIGABRT.
static void forwardCrashesTo(pid_t worker) {
  static pid_t target;
  target = worker;
  struct sigaction action = {};
  action.sa_flags = SA_SIGINFO | SA_RESETHAND;
  action.sa_sigaction = [](int number, siginfo_t *info, void *) {
    if (info->si_code != SI_USER || kill(target, number) != 0)
      raise(number);
  };
  for (int number : {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV})
    sigaction(number, &action, nullptr);
}

[[noreturn]] static void serve(int socket, pid_t parent, Work work) noexcept {
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  if (getppid() != parent)
    _exit(0);
  reportFatalErrors(socket);
  // What one task frees stays for the next, which would fault it in again.
  mallopt(M_TRIM_THRESHOLD, 64 << 20);
  mallopt(M_MMAP_THRESHOLD, 16 << 20);
  size_t task = 0;
  while (RetryAfterSignal(-1, recv, socket, &task, sizeof(task), MSG_WAITALL) ==
         sizeof(task))
    sendAll(socket, work(task));
  _exit(0);
}

namespace {
struct Worker {
  /// Returns the reason if it cannot.
  std::error_code start(Work work, llvm::ArrayRef<Worker> others);
  void assign(size_t next);
  /// Reads what has come. Nothing, if the task is not over.
  std::optional<llvm::Expected<std::string>> receive();
  /// Returns the status, as `wait` gives it.
  int stop();

  pid_t process = 0;
  int socket = -1;
  size_t task = 0, served = 0;
  Clock::time_point since;
  std::string reply;
};
} // namespace

std::error_code Worker::start(Work work, llvm::ArrayRef<Worker> others) {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
    return llvm::errnoAsErrorCode();
  pid_t parent = getpid();
  process = fork();
  std::error_code error;
  if (process < 0)
    error = llvm::errnoAsErrorCode();
  if (process <= 0)
    close(ends[0]);
  if (process == 0) {
    for (const Worker &other : others)
      close(other.socket);
    serve(ends[1], parent, work);
  }
  close(ends[1]);
  socket = ends[0];
  return error;
}

void Worker::assign(size_t next) {
  task = next;
  ++served;
  since = Clock::now();
  sendAll(socket, {reinterpret_cast<const char *>(&task), sizeof(task)});
}

int Worker::stop() {
  close(std::exchange(socket, -1));
  int status = 0;
  RetryAfterSignal(-1, waitpid, process, &status, 0);
  return status;
}

std::optional<llvm::Expected<std::string>> Worker::receive() {
  char bytes[1 << 14];
  ssize_t length = RetryAfterSignal(-1, read, socket, &bytes, sizeof(bytes));
  if (length > 0) {
    reply.append(bytes, length);
    if (reply.back() != '\n')
      return std::nullopt;
    return std::exchange(reply, {});
  }
  int status = stop();
  if (WIFSIGNALED(status))
    return llvm::createStringError(llvm::formatv(
        "the compiler ended with signal {0} ({1}){2}", WTERMSIG(status),
        strsignal(WTERMSIG(status)),
        WTERMSIG(status) == SIGKILL ? ", perhaps for want of memory" : ""));
  if (WEXITSTATUS(status) == gaveReason)
    return llvm::createStringError(reply);
  return llvm::createStringError("the compiler ended with exit status %d",
                                 WEXITSTATUS(status));
}

void thunderc::tool::runInWorkers(
    size_t tasks, size_t processes, Work work,
    llvm::function_ref<void(size_t, llvm::Expected<std::string>, double)>
        done) {
  std::vector<Worker> workers;
  for (size_t next = 0; next < tasks || !workers.empty();) {
    while (next < tasks && workers.size() < processes) {
      Worker worker;
      std::error_code error = worker.start(work, workers);
      if (error && workers.empty())
        throw Failure{Refused, "cannot start a process: " + error.message()};
      if (error)
        processes = workers.size();
      else
        workers.emplace_back(std::move(worker)).assign(next++);
    }

    if (tasks == 1)
      forwardCrashesTo(workers.front().process);

    std::vector<pollfd> sockets;
    sockets.reserve(workers.size());
    for (const Worker &worker : workers)
      sockets.push_back({.fd = worker.socket, .events = POLLIN});
    RetryAfterSignal(-1, poll, sockets.data(), sockets.size(), -1);
    for (auto [worker, socket] : llvm::zip_equal(workers, sockets)) {
      auto result = socket.revents ? worker.receive() : std::nullopt;
      if (!result)
        continue;
      size_t task = worker.task;
      std::chrono::duration<double> taken = Clock::now() - worker.since;
      if (*result && next < tasks && worker.served < maxTasksPerWorker)
        worker.assign(next++);
      else if (*result)
        worker.stop();
      done(task, std::move(*result), taken.count());
    }
    std::erase_if(workers, [](const Worker &each) { return each.socket < 0; });
  }
}
