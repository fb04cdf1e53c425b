//===- SystemFile.h - Reading /proc and /sys with no allocation -*- C++ -*-===//

#ifndef THUNDERC_RUNTIME_THREADS_OPENMP_SYSTEMFILE_H
#define THUNDERC_RUNTIME_THREADS_OPENMP_SYSTEMFILE_H

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <fcntl.h>
#include <unistd.h>

namespace thunderc::runtime {

/// The start of a file; empty if it cannot be read.
struct SystemFile {
  SystemFile(const char *folder, const char *name) {
    snprintf(text, sizeof(text), "%s/%s", folder, name);
    int file = open(text, O_RDONLY | O_CLOEXEC);
    ssize_t length = file < 0 ? 0 : read(file, text, sizeof(text) - 1);
    text[std::max<ssize_t>(length, 0)] = '\0';
    if (file >= 0)
      close(file);
  }

  char text[4096];
};

/// The digits at the start of `text`, or 0 if there are none.
inline uint64_t numberAt(const char *text) {
  uint64_t number = 0;
  for (; *text >= '0' && *text <= '9'; ++text)
    number = number * 10 + (*text - '0');
  return number;
}

} // namespace thunderc::runtime

#endif // THUNDERC_RUNTIME_THREADS_OPENMP_SYSTEMFILE_H
