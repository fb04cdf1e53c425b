// Preloaded into thunderc, this causes the fault that $FAULT names.

#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

static int is(const char *fault) { return strcmp(getenv("FAULT"), fault) == 0; }

static int recurse(const volatile char *outer) {
  volatile char frame[4096] = {*outer};
  return *outer ? 0 : recurse(frame) + frame[1];
}

// Only linking calls this, so the fault comes deep inside a compilation.
int memfd_create(const char *name, unsigned flags) {
  if (is("abort"))
    abort();
  if (is("stack"))
    recurse("");
  if (is("exit"))
    exit(1);
  if (is("kill"))
    raise(SIGKILL);
  if (is("no-thread"))
    setrlimit(RLIMIT_AS, &(struct rlimit){0, 0});
  return (int)syscall(SYS_memfd_create, name, flags);
}

int open(const char *path, int flags, ...) {
  if (is("nfs") && (flags & O_TMPFILE) == O_TMPFILE) {
    errno = EOPNOTSUPP;
    return -1;
  }
  __builtin_va_list rest;
  __builtin_va_start(rest, flags);
  int mode = __builtin_va_arg(rest, int);
  __builtin_va_end(rest);
  return openat(AT_FDCWD, path, flags, mode);
}

int rename(const char *from, const char *to) {
  if (is("interrupt"))
    kill(getpid(), SIGTERM);
  return renameat(AT_FDCWD, from, AT_FDCWD, to);
}
