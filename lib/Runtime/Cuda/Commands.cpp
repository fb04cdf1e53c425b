//===- Commands.cpp - The launches of a call, as data ---------------------===//

#include "Session.h"
#include "thunderc/Runtime/Text.h"

#include "thunderc/Runtime/SharedMemory.h"

#include <bit>
#include <cinttypes>
#include <utility>

using namespace thunderc::runtime;
using namespace thunderc::runtime::cuda;

/// Room for some 1,500 launches. A longer call is several lists.
static constexpr size_t listBytes = 128 << 10;

static_assert(std::has_unique_object_representations_v<Command>);

Launch::Launch(const Command &command)
    : KernelNode{.function = command.kernel->function,
                 .grid = {command.blocks, 1, 1},
                 .block = {command.threads, 1, 1},
                 .sharedBytes = command.sharedBytes,
                 .parameters = addresses} {
  for (unsigned index = 0; index < command.count; ++index)
    addresses[index] = &command.values()[index];
}

int Command::issue(Gpu &gpu, void *stream) const {
  if (!kernel)
    return multiply(gpu, stream, values());
  Launch launch(*this);
  if (!startsEarly)
    return cuLaunchKernel(kernel->function, blocks, 1, 1, threads, 1, 1,
                          sharedBytes, stream, launch.parameters, nullptr);
  LaunchAttribute early{programmaticLaunch, {1}};
  LaunchConfig config{{blocks, 1, 1}, {threads, 1, 1}, sharedBytes,
                      stream,         &early,          1};
  return cuLaunchKernelEx(&config, kernel->function, launch.parameters,
                          nullptr);
}

/// Weak but quick. Lists with equal hashes are still compared.
static uint64_t mix(uint64_t hash, uint64_t word) {
  return std::rotl(hash, 7) + word;
}

void Commands::append(const Command &command, const void *values) {
  auto *added = reinterpret_cast<Command *>(data + bytes);
  *added = command;
  memcpy(added + 1, values, command.count * sizeof(uint64_t));
  uint64_t own = command.blocks;
  for (uint64_t value : std::span(added->values(), command.count))
    own = mix(own, value);
  hash = mix(hash, own);
  outline =
      mix(outline,
          command.kernel ? reinterpret_cast<uintptr_t>(command.kernel) : own);
  hasProduct |= !command.kernel;
  bytes += command.bytes();
  ++count;
}

void Session::record(Command command, const void *values) {
  if (!pending.data && listMemory.borrow(listBytes))
    pending.data = listMemory.data();
  if (!pending.data) {
    call.fail(THUNDERC_OUT_OF_MEMORY, "out of memory");
    return;
  }
  if (pending.bytes + command.bytes() > listBytes) {
    flush();
    // So a long loop stops launching, even if it never waits.
    readVerdict();
  }
  // Only our own kernels are known to allow an early start. So the first waits
  // in full for the caller's work, and for staging.
  command.startsEarly =
      isInProgram && command.kernel && command.kernel->startsEarly;
  isInProgram = command.kernel != &gpu.copier;
  pending.append(command, values);
}

void Session::launch(const Kernel &kernel, int64_t blocks, int32_t threads,
                     int32_t sharedBytes, const void *values, int32_t count) {
  if (blocks > INT32_MAX)
    call.fail(THUNDERC_DEVICE_ERROR,
              "cannot launch %s: %" PRId64 " blocks are too many for a grid",
              kernel.name, blocks);
  else
    record({.kernel = &kernel,
            .blocks = static_cast<uint32_t>(blocks),
            .threads = static_cast<uint32_t>(threads),
            .sharedBytes = static_cast<uint32_t>(sharedBytes),
            .count = static_cast<uint16_t>(count)},
           values);
}

void Session::flush() {
  Commands list = std::exchange(pending, {.data = pending.data});
  isInProgram = false;
  if (list.count == 0 ||
      (Graphs::suits(list) && !call.status && !isCapturing() &&
       !call.isObserved() && gpu.graphs.replay(call, gpu, list)))
    return;
  for (const Command *command = list.begin();
       command != list.end() && !call.status; command = command->next()) {
    int status = command->issue(gpu, call.stream());
    if (!command->kernel)
      gpu.blas->check(call, status, "multiply matrices");
    else if (status != 0)
      check(call, status,
            Text().append("launch %s", command->kernel->name).get());
  }
}

extern "C" void thunderc_rt_cuda_launch(Call *call, int32_t index,
                                        int64_t blocks, int32_t threads,
                                        int32_t sharedBytes, void **values,
                                        int32_t count) {
  if (call->status || blocks <= 0)
    return;
  Session &session = *call->session;
  Kernel &kernel = session.gpu.kernel(index);
  if (session.gpu.arch != 90)
    sharedBytes = std::min<int32_t>(sharedBytes, thunderc::maxSharedBytes);
  if (sharedBytes <= kernel.sharedBytes ||
      session.gpu.allowSharedMemory(*call, kernel, sharedBytes))
    session.launch(kernel, blocks, threads, sharedBytes,
                   static_cast<const void *>(values), count);
}
