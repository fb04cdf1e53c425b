//===- Arguments.h - Arguments from files or at random ----------*- C++ -*-===//

#ifndef THUNDERC_RUN_ARGUMENTS_H
#define THUNDERC_RUN_ARGUMENTS_H

#include "Array.h"

#include <map>
#include <random>
#include <string>

namespace thunderc::run {

struct InputOptions {
  /// `FILE` for the next argument that has none, or `NAME=FILE`.
  std::vector<std::string> files;
  /// Whether arguments that have no file are random, or else an error.
  bool random = false;
  uint64_t seed = 0;
  /// The least and the greatest random integer.
  std::pair<int64_t, int64_t> integers = {0, 9};
  /// `NAME=SIZE` for symbols that no file gives.
  std::vector<std::string> dimensions;
};

/// Values for all of a signature's arguments. Constants take their own value.
class Arguments {
public:
  Arguments(const thunderc_library &library,
            const thunderc_signature &signature, const InputOptions &options);

  std::span<const thunderc_value> values() const { return lists.front(); }
  /// The tensors that the program writes to.
  std::vector<const thunderc_value *> written() const;

private:
  const thunderc_value *copyItems(std::span<const thunderc_value> items);
  std::map<const thunderc_value *, std::string>
  assignFiles(const std::vector<std::string> &files) const;

  std::vector<std::vector<thunderc_value>> lists;
  /// The tensors and numbers to supply, in order.
  std::vector<thunderc_value *> inputs;
  std::vector<Array> arrays;
};

} // namespace thunderc::run

#endif // THUNDERC_RUN_ARGUMENTS_H
