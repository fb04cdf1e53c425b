//===- TestLibrary.h - Libraries made from hand-written LLVM IR -*- C++ -*-===//

#ifndef THUNDERC_TEST_UNIT_TESTLIBRARY_H
#define THUNDERC_TEST_UNIT_TESTLIBRARY_H

#include "thunderc/Loader/Loader.h"
#include "thunderc/Target/Descriptor.h"

namespace thunderc::test {

/// All that the descriptor says of an entry with constant sizes.
struct Program : Signature {
  CodeInfo code;
};

/// A function `name` with the program's parameters, in which `%sK` is the
/// pointer of slot K. The runtime's functions are declared, and so is
/// `@add(to, a, b, n)`, which adds floats.
std::string function(StringRef name, unsigned slots, StringRef body);

std::string compileObject(StringRef ir, const Program &program,
                          ArrayRef<std::string> cpuFeatures = {},
                          const DeviceCode *device = nullptr);

/// Tensor arguments named a, b and so on, and a tuple of the other slots.
Program flatSignature(std::vector<Slot> slots, unsigned numArguments);

/// A view of floats in the caller's memory.
class Tensor {
public:
  Tensor(void *data, std::vector<int64_t> shape,
         std::vector<int64_t> strides = {})
      : data(data), shape(std::move(shape)), strides(std::move(strides)) {}
  /// Valid while this object is.
  operator thunderc_value() const;

private:
  void *data;
  std::vector<int64_t> shape, strides;
};

/// A tensor's floats in row-major order.
std::vector<float> elementsOf(const thunderc_value &value);

/// Compiles, links and loads a program.
class Library {
public:
  Library(StringRef ir, const Program &program,
          ArrayRef<std::string> cpuFeatures = {},
          const DeviceCode *device = nullptr);
  Library(const Library &) = delete;
  ~Library();

  /// Uses `results` and `context`.
  thunderc_status call(ArrayRef<thunderc_value> arguments);
  /// The message of a call that has to fail with `status`.
  std::string failure(ArrayRef<thunderc_value> arguments,
                      thunderc_status status = THUNDERC_INVALID_ARGUMENT);

  std::optional<LoadedLibrary> loaded;
  const thunderc_library *api = nullptr;
  std::vector<thunderc_value> results;
  thunderc_context context = {.size = sizeof(thunderc_context)};
};

} // namespace thunderc::test

#endif // THUNDERC_TEST_UNIT_TESTLIBRARY_H
