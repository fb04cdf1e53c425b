//===- Main.cpp - The fuzzers, as libFuzzer calls them --------------------===//
//
// They are one program, because linking takes long. `--fuzzer=NAME` chooses.
//
//===----------------------------------------------------------------------===//

#include "Mutations.h"
#include "Targets.h"

#include "llvm/Support/Endian.h"
#include "llvm/Support/raw_ostream.h"

#include <sys/mman.h>
#include <unistd.h>

using namespace thunderc;
using namespace thunderc::fuzz;
using llvm::StringRef;

extern "C" size_t LLVMFuzzerMutate(char *data, size_t size, size_t maxSize);

void fuzz::expect(bool holds, const llvm::Twine &promise) {
  if (holds)
    return;
  llvm::errs() << "ERROR: expected that " << promise << "\n";
  abort();
}

std::string fuzz::fileWith(StringRef bytes) {
  static const int file = memfd_create("input", 0);
  expect(ftruncate(file, 0) == 0 &&
             pwrite(file, bytes.data(), bytes.size(), 0) == std::ssize(bytes),
         "a file in memory can be written");
  return "/proc/self/fd/" + std::to_string(file);
}

static std::string changeBytes(StringRef input) {
  constexpr size_t room = 64;
  std::string bytes = input.str() + std::string(room, '\0');
  bytes.resize(LLVMFuzzerMutate(bytes.data(), input.size(), bytes.size()));
  return bytes;
}

static std::string mutateText(StringRef text, Dice &dice) {
  return dice.oneIn(2) ? changeBytes(text) : changeWord(text, dice);
}

static std::string mutateProgram(StringRef trace, Dice &dice) {
  if (dice.oneIn(6))
    return addCall("def f():\n  return ()\n", dice);
  std::string plain = withoutResultTypes(trace);
  return dice.oneIn(3) ? addCall(plain, dice) : changeWord(plain, dice);
}

/// For a header of text, whose `Length` lies at byte `Place`, just before it.
template <typename Length, size_t Place>
static std::string mutateHeader(StringRef file, Dice &dice) {
  constexpr size_t start = Place + sizeof(Length);
  if (file.size() < start || dice.oneIn(4))
    return changeBytes(file);
  auto length = llvm::support::endian::read<Length>(file.data() + Place,
                                                    llvm::endianness::little);
  StringRef header = file.substr(start).take_front(length);
  std::string changed = mutateText(header, dice);
  length = changed.size();
  return (file.take_front(Place) +
          StringRef(reinterpret_cast<char *>(&length), sizeof(length)) +
          changed + file.substr(start + header.size()))
      .str();
}

namespace {
struct Fuzzer {
  StringRef flag;
  bool (*run)(StringRef input);
  std::string (*mutate)(StringRef input, Dice &dice);
};
} // namespace

/// The first two differ in their seeds.
static constexpr Fuzzer fuzzers[] = {
    {"--fuzzer=text", readTrace,
     [](StringRef text, Dice &dice) {
       return dice.oneIn(4) ? mutateProgram(text, dice)
                            : mutateText(text, dice);
     }},
    {"--fuzzer=json", readTrace, mutateText},
    {"--fuzzer=pipeline", compileTrace, mutateProgram},
    {"--fuzzer=safetensors", readWeights, mutateHeader<uint64_t, 0>},
    {"--fuzzer=archive", readArchive,
     [](StringRef input, Dice &dice) {
       return input.starts_with("PK") ? changeBytes(input)
                                      : mutateText(input, dice);
     }},
    {"--fuzzer=npy", readArray, mutateHeader<uint16_t, 8>},
};
static const Fuzzer *chosen;

extern "C" int LLVMFuzzerInitialize(const int *count, char ***arguments) {
  chosen = llvm::find_if(fuzzers, [&](const Fuzzer &fuzzer) {
    return llvm::is_contained(llvm::ArrayRef(*arguments, *count), fuzzer.flag);
  });
  if (chosen != std::end(fuzzers))
    return 0;
  llvm::errs() << "error: give one of";
  for (const Fuzzer &fuzzer : fuzzers)
    llvm::errs() << " " << fuzzer.flag;
  llvm::errs() << "\n";
  _exit(2);
}

extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  return chosen->run({data, size}) ? 0 : -1;
}

extern "C" size_t LLVMFuzzerCustomMutator(char *data, size_t size,
                                          size_t maxSize, unsigned seed) {
  Dice dice(seed);
  return chosen->mutate({data, size}, dice).copy(data, maxSize);
}
